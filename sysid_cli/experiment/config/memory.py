"""About how much memory a plan needs, so that it is refused or given fewer workers before the system kills one."""

from sysid_cli.core.errors import InputError
from sysid_cli.core.lags import Column
from sysid_cli.experiment.config.method import Method, Study
from sysid_cli.runtime.quotas import available_memory
from sysid_cli.runtime.simd import WIDTH

SIGNALS = 14  # arrays as long as the record: its signals, predictions and errors


def trial_memory(study: Study, method: Method, columns: tuple[Column, ...], rows: int) -> int:
    """Bytes, for a method that learns from so many rows of these columns."""
    scenario = study.scenario
    samples = scenario.split()[1].stop + (scenario.samples if scenario.evaluate.test_input else 0)
    # A plain filter slides over the signals. For others the regressors stand twice: for training and testing.
    matrices = 0 if study.slides(method) else 2 * len(columns)
    signals = SIGNALS * len(scenario.outline().outputs) + 3 * len(scenario.outline().inputs)
    one_run = 8 * samples * (matrices + signals) + method.identifier.memory(columns, rows)
    return one_run * (WIDTH if study.in_lanes(method) else 1)


def affordable_jobs(name: str, need: int, jobs: int) -> int:
    """As many of `jobs` workers as the memory holds, if each needs so many bytes."""
    have = available_memory()
    if need > have:
        raise InputError(
            f"{name}: one worker needs about {in_units(need)} of memory, and this machine has "
            f"{in_units(have)}. Lower `samples`, the number of lags or the size of the model."
        )
    return max(1, int(min(jobs, 0.8 * have / need)))


def in_units(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
