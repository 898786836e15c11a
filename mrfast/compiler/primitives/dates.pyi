FIELDS: list[str]
