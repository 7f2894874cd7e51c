"""Ways to damage a stored file, and the check of what follows."""

import json
import random


def changed_field(value, chance):
    if isinstance(value, dict | list) and value and chance.random() < 0.9:
        key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value[key] = changed_field(value[key], chance)
        return value
    alike = value + 1 if isinstance(value, int | float) else f"{value}x"
    return chance.choice([alike, alike, None, [], "x", -1])


def damages(content, is_json, seed):
    chance = random.Random(seed)
    at = chance.randrange(len(content))
    yield content[:at]
    yield content[:at] + bytes(len(content[at : at + 4096])) + content[at + 4096 :]
    yield content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]
    for _ in range(6 if is_json else 0):
        yield json.dumps(changed_field(json.loads(content), chance)).encode()


def assert_right_or_refused(paths, command, must_work=False):
    expected = command()
    assert expected.code == 0, expected
    assert paths, expected
    for path in paths:
        content = path.read_bytes()
        for damaged in damages(content, path.suffix == ".json", path.name):
            path.write_bytes(damaged)
            result = command()
            is_refused = result.code == 1 and result.err.count("Error:") == 1 and path.name in result.err
            assert result[:2] == expected[:2] or (is_refused and not must_work), (path, damaged[:300], result)
        path.write_bytes(content)
