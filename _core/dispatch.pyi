available: tuple[str, ...]
instruction_set: str
