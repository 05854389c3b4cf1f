//! `offscope inspect` on real compilers' output, against what those compilers and their tools say of it.

mod cuda;
mod files;
mod found;
mod interrupt;
mod mutations;
mod opencl;
mod openmp;
mod oracles;
mod samples;
mod sass;
