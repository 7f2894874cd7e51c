"""ELMo files of random weights in the published format, and a plain reader of that format in float64."""

import json

import h5py
import numpy as np


def options(width=64, cells=128, filters=((1, 8), (2, 8), (4, 16)), highways=2, activation="relu", **lstm):
    cnn = {"activation": activation, "embedding": {"dim": 16}, "filters": list(map(list, filters))}
    cnn |= {"max_characters_per_token": 50, "n_characters": 262, "n_highway": highways}
    usual = {"cell_clip": 3, "proj_clip": 3, "use_skip_connections": True, "n_layers": 2}
    return {"char_cnn": cnn, "lstm": usual | {"dim": cells, "projection_dim": width} | lstm}


def write_elmo(folder, options):
    """The LSTMs' weights are large enough, and their gates open enough, to reach both clips."""
    chance = np.random.default_rng(0)
    cnn = options["char_cnn"]
    lstm = options["lstm"]
    features = sum(count for _, count in cnn["filters"])
    width = lstm["projection_dim"]
    cells = lstm["dim"]
    folder.mkdir(exist_ok=True)
    (folder / "options.json").write_text(json.dumps(options))
    with h5py.File(folder / "weights.hdf5", "w") as file:

        def add(name, *shape, scale=1.0, mean=0.0):
            values = chance.standard_normal(shape, np.float32) * np.float32(scale / np.prod(shape[:-1]) ** 0.5)
            file[name] = values + np.float32(mean)

        add("char_embed", 261, 16, scale=16)
        for at, (span, count) in enumerate(cnn["filters"]):
            add(f"CNN/W_cnn_{at}", 1, span, 16, count)
            add(f"CNN/b_cnn_{at}", count, scale=0.1)
        linears = [(f"CNN_high_{at}/?_{x}", features) for at in range(cnn["n_highway"]) for x in ("carry", "transform")]
        for name, outputs in linears + [("CNN_proj/?_proj", width)] * (features != width):
            add(name.replace("?", "W"), features, outputs)
            add(name.replace("?", "b"), outputs, scale=0.1)
        for name in (f"RNN_{d}/RNN/MultiRNNCell/Cell{at}/LSTMCell" for d in "01" for at in range(lstm["n_layers"])):
            add(f"{name}/W_0", 2 * width, 4 * cells, scale=0.4)
            add(f"{name}/B", 4 * cells, mean=0.7)
            if cells > width:
                add(f"{name}/W_P_0", cells, width, scale=3)
    return folder / "weights.hdf5"


def plain_layers(path, options, words):
    """(layers, words + 2, 2 * width) with the two markers, and how many cells and projections were clipped."""
    cnn = options["char_cnn"]
    lstm = options["lstm"]
    clipped = {"cell_clip": 0, "proj_clip": 0}

    def sigmoid(values):
        return 0.5 + 0.5 * np.tanh(values / 2)

    def clip(values, name):
        limit = lstm[name] or np.inf
        clipped[name] += int((abs(values) > limit).sum())
        return values.clip(-limit, limit)

    with h5py.File(path) as file:

        def read(name):
            return np.asarray(file[name], np.float64)

        spelled = [[256], *(list(word.encode()[:48]) for word in words), [257]]
        characters = read("char_embed")[[([258, *codes, 259] + [260] * 50)[:50] for codes in spelled]]
        pooled = []
        for at, (span, _) in enumerate(cnn["filters"]):
            weight = read(f"CNN/W_cnn_{at}")[0]
            sums = sum(characters[:, place : 51 - span + place] @ weight[place] for place in range(span))
            pooled.append(sums.max(1) + read(f"CNN/b_cnn_{at}"))
        x = np.concatenate(pooled, 1)
        x = np.tanh(x) if cnn["activation"] == "tanh" else x.clip(0)
        for name in (f"CNN_high_{at}" for at in range(cnn["n_highway"])):
            gate = sigmoid(x @ read(f"{name}/W_carry") + read(f"{name}/b_carry"))
            x = gate * (x @ read(f"{name}/W_transform") + read(f"{name}/b_transform")).clip(0) + (1 - gate) * x
        x = x @ read("CNN_proj/W_proj") + read("CNN_proj/b_proj") if "CNN_proj" in file else x
        sides = []
        for direction, order in enumerate((1, -1)):
            layers = [x[::order]]
            for at in range(lstm["n_layers"]):
                name = f"RNN_{direction}/RNN/MultiRNNCell/Cell{at}/LSTMCell"
                weights = {key: read(f"{name}/{key}") for key in file[name]}
                output = np.zeros(lstm["projection_dim"])
                cell = 0
                outputs = []
                for row in layers[-1]:
                    i, j, f, o = np.split(np.concatenate([row, output]) @ weights["W_0"] + weights["B"], 4)
                    cell = clip(sigmoid(f + 1) * cell + sigmoid(i) * np.tanh(j), "cell_clip")
                    output = sigmoid(o) * np.tanh(cell)
                    output = clip(output @ weights["W_P_0"], "proj_clip") if "W_P_0" in weights else output
                    outputs.append(output + row if at and lstm["use_skip_connections"] else output)
                layers.append(np.array(outputs))
            sides.append(np.array(layers)[:, ::order])
    return np.concatenate(sides, 2), clipped
