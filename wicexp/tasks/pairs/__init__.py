"""Same sense or not: WiC, MCL-WiC, and any other labelled pairs."""
