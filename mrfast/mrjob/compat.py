"""Reads Hadoop's settings in a task, under their old names or their new ones."""

import os
from collections.abc import Mapping
from typing import Any

from mrfast.streaming.properties import OLD_NAMES

_OTHER_NAME = OLD_NAMES | {old: new for new, old in OLD_NAMES.items()}


def jobconf_from_env(variable: str, default: Any = None) -> Any:
    """Returns a setting of the running task, such as "mapreduce.map.input.file"."""
    for name in (variable, _OTHER_NAME.get(variable, variable)):
        if (value := os.environ.get(name.replace(".", "_"))) is not None:
            return value
    return default


def jobconf_from_dict(jobconf: Mapping[str, Any], name: str, default: Any = None) -> Any:
    """Returns a setting from a dict of them.

    >>> jobconf_from_dict({"mapred.reduce.tasks": 2}, "mapreduce.job.reduces")
    2
    """
    return jobconf.get(name, jobconf.get(_OTHER_NAME.get(name, name), default))
