//! The keyed hash of one block.
//!
//! XXH3 reads more slowly than a processor copies within its caches. Where there is vector AES, a
//! long block is first condensed to eight vectors, at two to four times the speed. Each takes in
//! its share of the block with two rounds between one vector and the next, which spread a change
//! in any byte over all sixteen of its lane.

use core::arch::x86_64::*;
use twox_hash::XxHash3_64;

/// Below this many bytes, hashing the eight vectors would cost more than is gained.
const CONDENSED_FROM: usize = 2048;

#[inline(always)]
pub fn hash(seed: u64, bytes: &[u8]) -> u64 {
    if bytes.len() < CONDENSED_FROM {
        XxHash3_64::oneshot_with_seed(seed, bytes)
    } else {
        hash_long(seed, bytes)
    }
}

#[inline(never)]
fn hash_long(seed: u64, bytes: &[u8]) -> u64 {
    // SAFETY: the processor has the features.
    let (seed, rest) = unsafe {
        match is_x86_feature_detected!("vaes") {
            true if is_x86_feature_detected!("avx512f") => condense_512(seed, bytes),
            true if is_x86_feature_detected!("avx2") => condense_256(seed, bytes),
            _ => (seed, bytes),
        }
    };
    XxHash3_64::oneshot_with_seed(seed, rest)
}

macro_rules! condense {
    ($name:ident, $features:literal, $vector:ty, $spread:ident, $round:ident) => {
        /// The hash of as many whole rows of vectors as there are, and the bytes after them.
        #[target_feature(enable = $features)]
        fn $name(seed: u64, bytes: &[u8]) -> (u64, &[u8]) {
            const ROW: usize = size_of::<[$vector; 8]>();
            let ((rows, rest), key) = (bytes.as_chunks::<ROW>(), $spread(seed as i64));
            let mut states = [key; 8];
            for row in rows {
                // By index: an iterator that is not inlined here would keep the states in memory.
                for lane in 0..8 {
                    // SAFETY: the row holds eight vectors, and any bits are one.
                    let vector = unsafe { row.as_ptr().cast::<$vector>().add(lane).read_unaligned() };
                    states[lane] = $round($round(states[lane], key), vector);
                }
            }
            // SAFETY: the sizes are equal, and a vector has no padding.
            let states = unsafe { std::mem::transmute::<[$vector; 8], [u8; ROW]>(states) };
            (XxHash3_64::oneshot_with_seed(seed, &states), rest)
        }
    };
}

condense!(condense_256, "vaes,avx2", __m256i, _mm256_set1_epi64x, _mm256_aesenc_epi128);
condense!(condense_512, "vaes,avx512f", __m512i, _mm512_set1_epi64, _mm512_aesenc_epi128);

#[cfg(test)]
mod tests {
    use super::*;

    /// Sparse changes to zeros, such as signs that flip in pairs, are what a weak hash would miss.
    #[test]
    fn no_two_blocks_with_few_bits_set_are_alike() {
        const BYTES: usize = CONDENSED_FROM + 24;
        let narrow = is_x86_feature_detected!("vaes") && is_x86_feature_detected!("avx2");
        let narrowly = |seed, bytes: &[u8]| {
            // SAFETY: the processor has the features.
            let (seed, rest) = if narrow { unsafe { condense_256(seed, bytes) } } else { (seed, bytes) };
            XxHash3_64::oneshot_with_seed(seed, rest)
        };
        let singles = (0..8 * BYTES).map(|bit| [bit; 2]);
        let signs = || (63..8 * BYTES).step_by(64);
        let pairs = signs().flat_map(|first| {
            signs().filter(move |second| *second > first).map(move |second| [first, second])
        });
        let mut seen = [(); 2].map(|()| std::collections::HashSet::new());
        for bits in singles.chain(pairs) {
            let mut bytes = [0; BYTES];
            bits.iter().for_each(|bit| bytes[bit / 8] |= 1 << (bit % 8));
            assert!(seen[0].insert(hash(7, &bytes)) && seen[1].insert(narrowly(7, &bytes)), "{bits:?}");
        }
    }
}
