"""Reads Hadoop's configuration files."""

import os
import re

_FILES = ("core-site.xml", "hdfs-site.xml")


def read_configuration(path: str) -> list[tuple[str, str]]:
    """Reads the settings in one of Hadoop's XML files, and in those that it includes."""
    from xml.etree import ElementInclude, ElementTree

    try:
        ElementInclude.include(root := ElementTree.parse(path).getroot(), base_url=path)
    except SyntaxError as error:
        raise ValueError(f"{path} is not a Hadoop configuration file: {error}") from None
    found = root.iter("property")
    return [(each.findtext("name", "").strip(), each.findtext("value", "")) for each in found]


def site_settings() -> dict[str, str]:
    """Returns the settings of this machine's Hadoop installation, if it has one."""
    home = os.environ.get("HADOOP_HOME")
    folder = os.environ.get("HADOOP_CONF_DIR") or (home and os.path.join(home, "etc", "hadoop"))
    paths = filter(os.path.exists, [os.path.join(folder, name) for name in _FILES if folder])
    return {name: value.strip() for path in paths for name, value in read_configuration(path)}


def parse_size(text: str) -> int:
    """Parses a number of bytes.

    >>> parse_size("512"), parse_size("64M")
    (512, 67108864)
    """
    if not (size := re.fullmatch(r"(\d+)([kmgt]?)", text.lower())):
        raise ValueError(f"{text!r} in Hadoop's configuration is not a size")
    return int(size[1]) << 10 * ["", "k", "m", "g", "t"].index(size[2])


def parse_umask(text: str) -> int:
    """Parses a umask, which is octal or else lists what is allowed.

    >>> oct(parse_umask("027")), oct(parse_umask("u=rwx,g=rx,o="))
    ('0o27', '0o27')
    """
    if re.fullmatch("[0-7]{1,4}", text):
        return int(text, 8) & 0o777
    umask = 0o777
    for clause in text.split(","):
        if not (allowed := re.fullmatch(r"\s*([ugoa]*)[=+]([rwx-]*)\s*", clause)):
            raise ValueError(f"{text!r} in Hadoop's configuration is not a umask")
        bits = sum(4 >> place for place, letter in enumerate("rwx") if letter in allowed[2])
        for user in (allowed[1] or "a").replace("a", "ugo"):
            umask &= ~(bits << 3 * "ogu".index(user))
    return umask
