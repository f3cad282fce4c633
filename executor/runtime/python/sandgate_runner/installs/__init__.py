"""pip, npm and pip-audit for code that cannot reach a registry: the installer does that."""
