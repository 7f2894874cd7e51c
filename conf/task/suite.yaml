# The English benchmarks in one run. The tasks after WiC use the state that was selected on WiC's dev split.
name: suite
tasks: [wic, usim, raw_c, scws, wsd, lexsub, dwug]
