name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  # The README's test command, for the library and the examples.
  systems:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    env:
      GOFLAGS: -timeout=25m # The tests of crashes sync the disk thousands of times.
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: examples/go.mod
          cache-dependency-path: "**/go.sum"
      - run: go test ./... ./examples/...

  # The library alone, on the oldest Go that go.mod allows and on the newest.
  versions:
    strategy:
      fail-fast: false
      matrix:
        go: ["1.25.0", stable]
    runs-on: ubuntu-latest
    timeout-minutes: 30
    env:
      GOWORK: "off" # go.work ties in the examples, which need a newer Go.
      GOTOOLCHAIN: local
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: ${{ matrix.go }}
      - run: go test ./...
