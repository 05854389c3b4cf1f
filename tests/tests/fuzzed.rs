//! The fuzz targets, without a fuzzer: on the inputs that it has found, and on seeded random ones.

#[path = "../../fuzz/bodies/mod.rs"]
mod bodies;

use offscope_tests::paths::checkout;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn replay(target: &str, body: fn(&[u8])) {
    let inputs: Vec<_> = checkout("fuzz/inputs").join(target).read_dir().unwrap().collect();
    assert!(!inputs.is_empty());
    for path in inputs.into_iter().map(|entry| entry.unwrap().path()) {
        println!("{}", path.display());
        body(&std::fs::read(path).unwrap());
    }
}

#[test]
fn kept_events() {
    replay("events", bodies::events);
}

#[test]
fn kept_files() {
    replay("files", bodies::files);
}

#[test]
fn kept_images() {
    replay("image", bodies::image);
}

#[test]
fn kept_symbols() {
    replay("symbol", bodies::symbol);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 0, ..Default::default() })]

    #[test]
    fn any_events_give_an_answer_that_is_text(input in prop::collection::vec(any::<u8>(), 0..1500)) {
        bodies::events(&input);
    }
}
