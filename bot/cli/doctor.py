"""`tidings doctor`."""

import os
from dataclasses import asdict
from pathlib import Path

import typer

from bot.cli.common import JsonOption, report


def doctor(as_json: JsonOption = False) -> None:
    """Check every part, and say how to fix each fault. The exit status is 1 if there is one."""
    import asyncio

    from bot.cli.setup.doctor import examine
    from bot.service import logs
    from bot.text.markdown import plural

    logs.configure("ERROR", [])  # Each failure is in the report.
    findings = asyncio.run(examine(os.environ, Path.cwd()))
    lines = []
    for finding in findings:
        label = "FAULT" if finding.status == "fault" else finding.status
        lines.append(f"{label:8}{finding.part}: {finding.detail}")
        lines += [f"{'':8}Fix: {finding.fix}"] if finding.fix else []
    statuses = [finding.status for finding in findings]
    lines += ["", ", ".join(plural(statuses.count(s), s) for s in ("fault", "warning")) + "."]
    report({"ok": "fault" not in statuses, "checks": list(map(asdict, findings))}, lines, as_json)
    if "fault" in statuses:
        raise typer.Exit(1)
