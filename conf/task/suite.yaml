# The English benchmarks in one run. Those after WiC take the state that was selected there.
name: suite
tasks: [wic, usim, raw_c, scws, wsd, lexsub, dwug]
