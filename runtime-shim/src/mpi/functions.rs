//! The functions that can wait for another rank, under the names of each binding.
//!
//! A program that probes for MPI finds whatever we export. So the names that tell whether there is
//! an MPI, or which version, are not exported, and are reached only through [`super::imports`].

use super::{Function, pass_on};
use crate::os::beneath::Beneath;

type Entry = unsafe extern "C" fn();

macro_rules! trampoline {
    ($(#[$export:meta])? $name:ident, $($symbol:expr),*) => {{
        static FUNCTION: Function = Function {
            name: concat!("MPI_", stringify!($name)),
            beneath: Beneath::new(concat!($($symbol,)* "\0"), &["libmpi", ""]),
        };
        $(#[$export])?
        #[unsafe(naked)]
        unsafe extern "C" fn entry() {
            core::arch::naked_asm!(
                ".cfi_startproc",
                "movq xmm0, rsp",
                "lea r11, [rip + {}]",
                "movq xmm1, r11",
                "jmp {}",
                ".cfi_endproc",
                sym FUNCTION,
                sym pass_on,
            )
        }
        (&FUNCTION, entry as Entry)
    }};
}

macro_rules! export {
    ($name:ident, $($symbol:expr),*) => {
        const _: () = _ = trampoline!(#[unsafe(export_name = concat!($($symbol),*))] $name, $($symbol),*);
    };
}

macro_rules! functions {
    (
        starting: $($start:ident/$fortran_start:ident)*;
        with_data: $($data:ident/$fortran_data:ident)*;
        others: $($other:ident/$fortran_other:ident)*;
    ) => {
        functions!(@fortran $($start/$fortran_start)* $($data/$fortran_data)* $($other/$fortran_other)*);
        $(export!($data, "MPI_", stringify!($data));)*
        $(export!($data, "mpi_", stringify!($fortran_data), "_f08ts_");)*
        $(export!($other, "MPI_", stringify!($other));)*

        /// With MPI 4's large counts, and what a PMPI tool that is linked into the program calls.
        pub static UNEXPORTED: &[(&Function, Entry)] = &[
            $(trampoline!($start, "MPI_", stringify!($start)),)*
            $(trampoline!($data, "MPI_", stringify!($data), "_c"),)*
            $(trampoline!($start, "PMPI_", stringify!($start)),)*
            $(trampoline!($data, "PMPI_", stringify!($data)),)*
            $(trampoline!($other, "PMPI_", stringify!($other)),)*
        ];
    };
    (@fortran $($name:ident/$fortran:ident)*) => {$(
        export!($name, "mpi_", stringify!($fortran), "_");
        export!($name, "mpi_", stringify!($fortran), "_f08_");
    )*};
}

functions! {
    starting: Init/init Init_thread/init_thread;
    with_data:
        Send/send Ssend/ssend Bsend/bsend Rsend/rsend Recv/recv Mrecv/mrecv Sendrecv/sendrecv
        Sendrecv_replace/sendrecv_replace Bcast/bcast Gather/gather Gatherv/gatherv Scatter/scatter
        Scatterv/scatterv Allgather/allgather Allgatherv/allgatherv Alltoall/alltoall
        Alltoallv/alltoallv Alltoallw/alltoallw Reduce/reduce Allreduce/allreduce
        Reduce_scatter/reduce_scatter Reduce_scatter_block/reduce_scatter_block Scan/scan Exscan/exscan
        Neighbor_allgather/neighbor_allgather Neighbor_allgatherv/neighbor_allgatherv
        Neighbor_alltoall/neighbor_alltoall Neighbor_alltoallv/neighbor_alltoallv
        Neighbor_alltoallw/neighbor_alltoallw Win_create/win_create Win_allocate/win_allocate
        Win_allocate_shared/win_allocate_shared File_read_all/file_read_all
        File_read_at_all/file_read_at_all File_write_all/file_write_all
        File_write_at_all/file_write_at_all;
    others:
        Wait/wait Waitall/waitall Waitany/waitany Waitsome/waitsome Probe/probe Mprobe/mprobe
        Barrier/barrier Finalize/finalize Comm_dup/comm_dup Comm_create/comm_create
        Comm_split/comm_split Comm_split_type/comm_split_type Cart_create/cart_create
        Dist_graph_create/dist_graph_create Dist_graph_create_adjacent/dist_graph_create_adjacent
        Win_fence/win_fence Win_start/win_start Win_complete/win_complete Win_wait/win_wait
        Win_lock/win_lock Win_unlock/win_unlock Win_lock_all/win_lock_all Win_unlock_all/win_unlock_all
        Win_flush/win_flush Win_flush_all/win_flush_all Win_flush_local/win_flush_local
        Win_flush_local_all/win_flush_local_all Win_free/win_free File_open/file_open
        File_close/file_close File_sync/file_sync;
}
