#!/usr/bin/env bash
# Uses the crates from projects outside the checkout: packaged, from git, and under a user's choice
# of features. Needs no toolkit and no GPU.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# One profile for every step, so that the dependencies are built once.
export CARGO_TARGET_DIR=$root/target/ecosystem CARGO_INCREMENTAL=0
export CARGO_PROFILE_DEV_PANIC=abort CARGO_PROFILE_DEV_DEBUG=false
# It would override the versions that are pinned below.
unset CUDARC_CUDA_VERSION
built=$CARGO_TARGET_DIR/debug
crates=(kernel-args kernel-args-build kernel-args-cli kernel-args-derive)

step() { echo "== $* (at $SECONDS s)"; }
fail() { echo "FAILED: $*" >&2; exit 1; }

# Enters a new project whose program is the README's example, with the given dependencies.
new_project() {
    cd "$(mktemp -d "$work/project.XXXXXX")"
    mkdir src
    printf '%s\n' '[package]' 'name = "newcomer"' 'edition = "2024"' '[dependencies]' "$@" >Cargo.toml
    awk '/^```/ && inside { exit } inside; /^```rust/ { inside = 1 }' "$root/README.md" >src/main.rs
    # The lock file keeps a new release of a dependency from changing the outcome.
    cp "$root/Cargo.lock" "$root/kernels/prebuilt/saxpy.fatbin" .
}

run_example() {
    grep -q assert src/main.rs || fail "the README's example does not check its result"
    cargo build --quiet
    LD_LIBRARY_PATH=$work/fake "$built/newcomer"
    local status=0 errors
    errors=$(LD_LIBRARY_PATH=$work/no-driver "$built/newcomer" 2>&1) || status=$?
    [[ $status = 1 && $errors = *NoDriver* ]] || fail "with no driver, status $status: $errors"
}

# Installs the command with the given arguments to `cargo install`, and runs it.
run_command() {
    local prefix listing
    prefix=$(mktemp -d "$work/prefix.XXXXXX")
    PATH=$PATH:$prefix/bin cargo install --quiet --debug --root "$prefix" "$@"
    listing=$("$prefix/bin/kernel-args" inspect saxpy.fatbin)
    [[ $listing = *saxpy*sm_90* ]] || fail "the command printed: $listing"
}

step "the fake driver"
cd "$root"
cargo build --quiet --locked --package fake-driver
mkdir "$work"/{fake,no-driver,packages,.cargo}
cp "$built/libfake_driver.so" "$work/fake/libcuda.so"
# The loader gives up at a file that is no library, so these hide a real driver.
touch "$work"/no-driver/libcuda.so{,.1}

step "from a git URL"
# It has uncommitted changes too. With a fixed path and date, cargo caches each tree only once.
snapshot=$CARGO_TARGET_DIR/snapshot
rm -rf "$snapshot"
mkdir "$snapshot"
git ls-files -z --cached --others --exclude-standard |
    tar --create --null --ignore-failed-read --files-from - | tar --extract --directory "$snapshot"
cd "$snapshot"
git init --quiet
git add --all
GIT_AUTHOR_DATE="@0 +0000" GIT_COMMITTER_DATE="@0 +0000" git -c commit.gpgsign=false \
    -c user.name=test -c user.email=test@example.invalid commit --quiet --message Snapshot
new_project "kernel-args = { git = \"file://$snapshot\" }"
run_example
run_command --locked --git "file://$snapshot" kernel-args-cli

step "from the output of cargo package"
cd "$root"
rm -rf "$CARGO_TARGET_DIR/package"
cargo package --quiet --locked --allow-dirty --no-verify "${crates[@]/#/--package=}"
version=$(cargo pkgid --package kernel-args | sed 's/.*[#@]//')
for crate in "${crates[@]}"; do
    tar --extract --file "$CARGO_TARGET_DIR/package/$crate-$version.crate" --directory "$work/packages"
    for file in README.md LICENSE-MIT LICENSE-APACHE; do
        cmp "$file" "$work/packages/$crate-$version/$file"
    done
    # From here on, the packages stand in for the registry's.
    [ "$crate" = kernel-args-cli ] ||
        echo "patch.crates-io.$crate.path = \"packages/$crate-$version\"" >>"$work/.cargo/config.toml"
done
diff --recursive kernel-args/guide "$work/packages/kernel-args-$version/guide"
new_project "kernel-args = \"$version\""
run_example
cargo doc --quiet --no-deps --package kernel-args
grep -q data:image/svg "$CARGO_TARGET_DIR/doc/kernel_args/guide/performance/index.html" ||
    fail "the package's documentation lacks the guide or its picture"
cp "$root/Cargo.lock" "$work/packages/kernel-args-cli-$version"
run_command --path "$work/packages/kernel-args-cli-$version"

step "with no default features"
new_project "kernel-args = { version = \"$version\", default-features = false }"
cat >src/main.rs <<'RUST'
use kernel_args::{DeviceAddr, Image, KernelArgs};

#[derive(KernelArgs)]
struct Saxpy { n: i32, a: f32, x: DeviceAddr<f32>, y: DeviceAddr<f32> }

fn main() -> kernel_args::Result<()> {
    Image::parse(include_bytes!("../saxpy.fatbin"))?.check::<Saxpy>("saxpy")
}
RUST
cargo run --quiet
tree=$(cargo tree --quiet)
[[ $tree != *cudarc* ]] || fail "cudarc is built without the runtime"

with_cudarc() {
    new_project "kernel-args = \"$version\"" \
        "cudarc = { version = \"0.19\", default-features = false, features = [$1] }"
}
for cuda in cuda-11080 cuda-12080 cuda-13000; do
    step "with cudarc pinned to $cuda"
    with_cudarc "\"$cuda\""
    run_example
done
step "with cudarc's dynamic-linking"
with_cudarc '"cuda-12080", "dynamic-linking"'
cargo check --quiet

step "the documentation"
cd "$root"
export RUSTDOCFLAGS="-D warnings"
cargo doc --quiet --locked --no-deps --package kernel-args --no-default-features
cargo doc --quiet --locked --no-deps --package kernel-args
cargo doc --quiet --locked --no-deps --all-features "${crates[@]/#/--package=}"
# As docs.rs builds it. The badges need a nightly feature, which the variable unlocks.
RUSTC_BOOTSTRAP=kernel_args RUSTDOCFLAGS="$RUSTDOCFLAGS --cfg docsrs" \
    cargo doc --quiet --locked --no-deps --all-features --package kernel-args
grep -q 'Available on crate feature .runtime. only' "$CARGO_TARGET_DIR/doc/kernel_args/index.html" ||
    fail "the documentation has no feature badges"
step "all passed"
