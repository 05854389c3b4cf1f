//! The examples that waste data movement or launches.

/// Each one's folder, the extension of its files, and the kind of its finding.
pub const WASTEFUL: [(&str, &str, &str); 8] = [
    ("filter", "c", "duplicate_transfer"),
    ("poisson", "c", "round_trip"),
    ("norms", "cpp", "round_trip"),
    ("workspace", "c", "repeated_allocation"),
    ("forcing", "c", "unused_transfer"),
    ("diagnostics", "c", "unused_allocation"),
    ("halo", "c", "small_transfers"),
    ("recurrence", "c", "tiny_kernels"),
];
