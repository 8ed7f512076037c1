#!/usr/bin/env bash
# Runs every test and example of a bundle on the GPU. tests/bundle.sh installs it as run.sh.
#
#   run.sh [--sanitize | --races | --guard]
#
# With --sanitize they run under compute-sanitizer's memcheck, the tests with leak checking.
# --races also checks the tests for stream-ordered races.
# With --guard they run in guard mode.
# Each of these passes over the tests in its not-under-*.txt, and lists them.
set -uo pipefail
cd "$(dirname "$0")" || exit

wrapper=()
patterns=()
test_checks=()
if [ "${1:-}" = --sanitize ] || [ "${1:-}" = --races ]; then
    # The tests provoke errors from the driver, and assert on them. Those that fault or leak on
    # purpose do so in a child process, which the sanitizer does not follow.
    wrapper=(compute-sanitizer --tool memcheck --error-exitcode 1 --report-api-errors no
        --target-processes application-only)
    # The examples leave their memory to the process's exit.
    test_checks=(--leak-check full)
    [ "$1" = --sanitize ] || test_checks+=(--track-stream-ordered-races all)
    mapfile -t patterns < <(grep '^[^#]' not-under-sanitizer.txt)
    export KERNEL_ARGS_TEST_SANITIZER=${1#--}
elif [ "${1:-}" = --guard ]; then
    mapfile -t patterns < <(grep '^[^#]' not-under-guard.txt)
    export KERNEL_ARGS_GUARD=1
fi
skips=("${patterns[@]/#/--skip=}")

if [[ $(examples/saxpy) != *Launched\ on* ]]; then
    examples/saxpy | tail -n 1
    printf 'No GPU ran the first example.\n0 passed, 1 failed\n'
    exit 1
fi

passed=0
failed=0
log=$(mktemp)
trap 'rm -f "$log"' EXIT
for test in tests/*; do
    "${wrapper[@]}" "${test_checks[@]}" "$test" --ignored --test-threads 1 "${skips[@]}" 2>&1 |
        tee "$log"
    status=$?
    read -r good bad < <(sed -n 's/^test result: .* \([0-9]*\) passed; \([0-9]*\) failed.*/\1 \2/p' "$log" | tail -n 1)
    # A crash or a sanitizer's finding fails the run even where no test did.
    passed=$((passed + ${good:-0}))
    failed=$((failed + (${bad:-0} > 0 ? bad : status != 0)))
done
for example in examples/*; do
    echo "== $example"
    if "${wrapper[@]}" "$example"; then passed=$((passed + 1)); else failed=$((failed + 1)); fi
done
if [ ${#patterns[@]} -gt 0 ]; then
    for test in tests/*; do "$test" --ignored --list "${patterns[@]}"; done |
        sed -n 's/^\(.*\): test$/passed over: \1/p' | tee "$log"
    echo "$(wc -l <"$log") passed over"
fi
echo "$passed passed, $failed failed"
[ "$failed" = 0 ]
