import logging
import os

from spectrasort.cli.options import ConfigFile
from spectrasort.line.config import load_config
from spectrasort.line.service import run_service

_SYSLOG_LEVELS = {logging.INFO: 6, logging.WARNING: 4, logging.ERROR: 3, logging.CRITICAL: 2}


class _JournaldFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return f"<{_SYSLOG_LEVELS.get(record.levelno, 6)}>{super().format(record)}"


def run(config_file: ConfigFile) -> None:
    """Run the line until it is sent SIGTERM or Ctrl-C."""
    config, handler = load_config(config_file), logging.StreamHandler()
    handler.setFormatter(
        _JournaldFormatter() if "JOURNAL_STREAM" in os.environ else logging.Formatter("%(asctime)s %(message)s")
    )
    logging.basicConfig(level=logging.INFO, handlers=[handler])
    if config.needs_rig:
        from spectrasort.cli.display import show_simulation
        from spectrasort.simulation.session import simulate, spectra_for

        if report := simulate(config, spectra_for(config), config_file):
            show_simulation(report)
    else:
        run_service(config, config_file)
