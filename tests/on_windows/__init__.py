import tomllib
from pathlib import Path

HERE = Path(__file__).parent
NAMES = {module: names.split() for module, names in tomllib.loads((HERE / "names.toml").read_text()).items()}
MISSING_MODULES = ["curses", "fcntl", "grp", "pty", "pwd", "resource", "syslog", "termios", "tty"]
