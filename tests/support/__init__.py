"""What the tests share: ways to run wicexp, made-up data, plain references and stand-in servers."""
