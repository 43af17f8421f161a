"""A model as a control engineer needs it: a pure step, its linearisation, and what that shows."""
