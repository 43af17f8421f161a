"""The names in an experiment's folder."""

FORMAT_VERSION = 1

MANIFEST = "manifest.json"
PIECES = "pieces"  # finished work, for reruns
EARLIER = "earlier"  # results that a changed config replaced
FIGURES, TABLES, REPORT = PLOTTED = ("figures", "tables", "report.html")

STATUSES = ("ok", "diverged", "failed")
