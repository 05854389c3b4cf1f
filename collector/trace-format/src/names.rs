//! Short, readable names for symbols. The shim needs them to choose kernels as the report names them.

/// Template arguments longer than this are left out of a short name.
const MAX_ARGUMENTS: usize = 24;

/// Stands for the variable in what a runtime sends to a GPU for a reduction across teams.
pub const LAUNCH_ENVIRONMENT: &str = "(launch environment)";

#[derive(Debug, PartialEq, Eq)]
pub struct Kernel {
    pub name: String,
    /// With all namespaces, template arguments and parameters.
    pub full_name: String,
    /// The line of an OpenMP directive, which its symbol holds even without debug information.
    pub line: Option<u32>,
}

impl Kernel {
    /// One function may hold many target regions, which only their lines tell apart.
    pub fn title(&self) -> String {
        self.line.map_or(self.name.clone(), |line| format!("{}:{line}", self.name))
    }
}

pub fn kernel(symbol: &str) -> Kernel {
    let (function, line) =
        openmp_region(symbol).map_or((symbol, None), |(function, line)| (function, Some(line)));
    let full_name = demangle(gcc_region(function).unwrap_or(function));
    Kernel { name: shorten(&full_name), full_name, line }
}

/// Whether a kernel's symbol or name contains the user's text, in any case.
pub fn kernel_matches(symbol: &str, text: &str) -> bool {
    let (kernel, text) = (kernel(symbol), text.trim().to_lowercase());
    [symbol, &kernel.title(), &kernel.full_name].iter().any(|name| name.to_lowercase().contains(&text))
}

/// The short name of a function.
pub fn function(symbol: &str) -> String {
    shorten(&demangle(symbol))
}

/// Reads `__omp_offloading_DEVICE_FILE_FUNCTION_lLINE`, which has a number after it where a line
/// holds several regions.
pub fn openmp_region(symbol: &str) -> Option<(&str, u32)> {
    let rest = symbol.strip_prefix("__omp_offloading_")?.splitn(3, '_').nth(2)?;
    let (function, place) = rest.rsplit_once("_l")?;
    Some((function, place.split('_').next()?.parse().ok()?))
}

/// The function in `FUNCTION._omp_fn.NUMBER`, whose dots are `$` in PTX.
pub fn gcc_region(symbol: &str) -> Option<&str> {
    symbol.split_once("._omp_fn.").or_else(|| symbol.split_once("$_omp_fn$")).map(|(function, _)| function)
}

/// A static variable as the source names it. GCC numbers those of functions: `count.0`.
pub fn variable(symbol: &str) -> String {
    let symbol = symbol.split('.').next().unwrap_or(symbol);
    in_fortran_module(symbol).map_or_else(|| function(symbol), |(_, name)| name.to_owned())
}

/// Reads gfortran's `__MODULE_MOD_NAME`.
fn in_fortran_module(symbol: &str) -> Option<(&str, &str)> {
    symbol.strip_prefix("__")?.split_once("_MOD_")
}

fn demangle(symbol: &str) -> String {
    if let Some((module, name)) = in_fortran_module(symbol) {
        return format!("{module}::{name}");
    }
    let options = cpp_demangle::DemangleOptions::new().no_return_type();
    let parsed = symbol.starts_with("_Z").then(|| cpp_demangle::Symbol::new(symbol).ok()).flatten();
    let mut name = Bounded(String::new());
    parsed
        .and_then(|parsed| parsed.structured_demangle(&mut name, &options).ok())
        .map_or_else(|| symbol.to_owned(), |()| name.0)
}

/// Each few bytes of a symbol can double its name, by referring to what came before.
struct Bounded(String);

impl std::fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.0.push_str(text);
        if self.0.len() <= crate::limits::DEMANGLED_BYTES { Ok(()) } else { Err(std::fmt::Error) }
    }
}

/// Drops parameters, long template arguments, and all scopes but the innermost.
fn shorten(full: &str) -> String {
    let full = full.replace("(anonymous namespace)::", "");
    let (mut scopes, mut depth, mut group) = (vec![String::new()], 0usize, 0);
    // The signs in the name of an operator are no brackets.
    let mut signs_end = 0;
    for (at, c) in full.char_indices() {
        let scope = scopes.last_mut().expect("there is always a scope");
        if full[..at].ends_with("operator") {
            let rest = &full[at..];
            let signs = rest.find(|c| !"<>=!+-*/%&|^~[]".contains(c)).unwrap_or(rest.len());
            signs_end = at + if rest.starts_with("()") { 2 } else { signs };
        }
        match c {
            _ if at < signs_end => scope.extend((depth == 0).then_some(c)),
            '<' | '(' | '{' | '[' => {
                group = if depth == 0 { at } else { group };
                depth += 1;
            }
            '>' | ')' | '}' | ']' if depth > 0 => {
                depth -= 1;
                match &full[group..=at] {
                    _ if depth > 0 => {}
                    text if text.starts_with("{lambda") => scope.push_str("lambda"),
                    text if text.starts_with('<') => {
                        scope.push_str(if text.len() <= MAX_ARGUMENTS { text } else { "<…>" })
                    }
                    _ => {}
                }
            }
            _ if depth > 0 => {}
            ':' if !scope.is_empty() => scopes.push(String::new()),
            ':' => {}
            _ => scope.push(c),
        }
    }
    let mut scopes: Vec<_> = scopes.iter().map(|scope| scope.trim_end_matches(" const")).collect();
    scopes.retain(|scope| !scope.is_empty());
    if scopes.ends_with(&["lambda", "operator()"]) {
        scopes.pop();
    }
    if depth > 0 || scopes.is_empty() { full } else { scopes[scopes.len().saturating_sub(2)..].join("::") }
}

/// Whether a source file's name says that it is Fortran.
pub fn is_fortran(file: &str) -> bool {
    const EXTENSIONS: [&str; 9] = ["f", "for", "fpp", "ftn", "f77", "f90", "f95", "f03", "f08"];
    file.rsplit_once('.')
        .is_some_and(|(_, found)| EXTENSIONS.iter().any(|known| found.eq_ignore_ascii_case(known)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn symbols_become_short() {
        for (symbol, name, line) in [
            ("__omp_offloading_fe00_1a2b_main_l12", "main", Some(12)),
            ("__omp_offloading_fe00_1a2b_my_loop_l7_1", "my_loop", Some(7)),
            ("__omp_offloading_30_c1__ZN9OMPStreamIdE5triadEv_l163", "OMPStream<double>::triad", Some(163)),
            ("__omp_offloading_30_c1__ZZ4mainENKUliE_clEi_l5", "main::lambda", Some(5)),
            ("_Z4stepPdi._omp_fn.3", "step", None),
            ("__heat_MOD_step$_omp_fn$0", "heat::step", None),
            ("_Z3addPfPi", "add", None),
            ("_ZN1VclEi", "V::operator()", None),
            ("_ZN2ns1VlsEd", "V::operator<<", None),
            ("_ZN12_GLOBAL__N_15scaleILi4EEEvPf", "scale<4>", None),
            (
                "_ZN2at6native29vectorized_elementwise_kernelILi4ENS0_11FillFunctorIfEESt5arrayIPcLm1EEEEviT0_T1_",
                "native::vectorized_elementwise_kernel<…>",
                None,
            ),
            ("sm90_xmma_gemm", "sm90_xmma_gemm", None),
        ] {
            let kernel = kernel(symbol);
            assert_eq!((kernel.name.as_str(), kernel.line), (name, line));
        }
    }

    #[test]
    fn a_symbol_whose_name_would_fill_the_memory_stands_for_itself() {
        let doubling: String =
            "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ".chars().map(|id| format!("S_IS{id}_S{id}_E")).collect();
        let symbol = format!("_Z1f1pIiiE{doubling}");
        assert!(kernel(&symbol[..40]).full_name.starts_with("f(p<int, int>, p<p<int, int>, p<int, int> >"));
        assert_eq!(kernel(&symbol).full_name, symbol);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_name_never_vanishes(text in "[a-b<>(){}:é ]{1,16}") {
            prop_assert!(!function(&text).is_empty());
        }
    }
}
