from pathlib import Path

from agentworks_output import artifact_path, set_output

folder = Path(artifact_path("invoices"))
names = sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())
others = [name for name in names if not name.lower().endswith(".csv")]
if others:
    raise SystemExit(f"these are not CSV files, and would go unpaid: {', '.join(others)}; convert or remove them")
set_output(names)
