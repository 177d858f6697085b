import os

# Compiling a framework's thousands of modules on every run would take most of the time.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
