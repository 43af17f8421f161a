"""From each earlier format of `model.json` to the next."""

from typing import Any

import numpy as np

Document = dict[str, Any]


def migrated(document: Document) -> Document:
    return _from_format_1(document) if document["format"] == 1 else document


def _from_format_1(document: Document) -> Document:
    """It had one output, and each member was a row model."""
    output, equation = document["output"], document["equation"]
    members = [_member_from_format_1(member, output) for member in document["members"]]
    equation = equation and _member_from_format_1(equation, output)
    document = document | {"means": {}, "dated": False}
    return document | {"format": 2, "outputs": [output], "members": members, "equation": equation}


def _member_from_format_1(member: Document, output: str) -> Document:
    kind, state = member["identifier"]["kind"], member["state"]
    columns = [[output if role == "output" else signal, lag, role] for signal, lag, role in member["columns"]]
    if kind == "state_space":
        state = _state_space_from_format_1(state, columns.index([output, 1, "output"]))
        return member | {"columns": [*columns, [output, 1, "error"]], "state": state}
    return member | {"columns": columns, "state": {"models": [state or {"column": 0}]}}


def _state_space_from_format_1(state: Document, last_output: int) -> Document:
    """Its encoder also guessed the last output, and the observer corrected the first state by the miss."""
    encoder, gain, scaling = np.array(state["encoder"], float), np.array(state["gain"], float), state["scaling"]
    miss = np.eye(encoder.shape[1])[last_output] - encoder[-1]
    return {
        "weights": [*state["weights"], *state["gain"]],
        "bounds": state["bounds"],
        "encoder": (encoder[: len(gain)] + np.outer(gain, miss)).tolist(),
        **{name: np.atleast_1d(values).tolist() for name, values in scaling.items()},
    }
