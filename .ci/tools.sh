# shellcheck shell=bash
# Source this from the root to install what the checks need.

missing=()
for program in g++ shellcheck valgrind; do
    command -v "$program" >/dev/null || missing+=("$program")
done
if [ ${#missing[@]} -gt 0 ]; then
    apt-get update --quiet
    apt-get install --quiet --yes "${missing[@]}"
fi
[ -x target/lint/clang_format/data/bin/clang-format ] ||
    python3 -m pip install --quiet --target target/lint clang-format==19.1.7
# shellcheck source=tests/toolkit.sh
source tests/toolkit.sh

# Runs the tests on the fake driver whose names have one of these parts.
under_valgrind() {
    KERNEL_ARGS_TEST_WRAPPER='valgrind --quiet --error-exitcode=1 --leak-check=full --errors-for-leak-kinds=definite,indirect' \
        cargo test --locked --test driver -- "$@"
}
