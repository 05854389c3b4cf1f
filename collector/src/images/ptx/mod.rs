//! Reads PTX. Registers and spills are not in it: the assembler decides those.

mod instructions;
mod statements;

use super::{Contents, Problem};
use instructions::size_of_type;
use offscope_device_code::atomics::{self, Body};
use offscope_device_code::lines::is_toolkit_header;
use offscope_device_code::{Budget, Kernel, openmp};
use offscope_trace::compiled::Facts;
use offscope_trace::names;
use offscope_trace::units::Bytes;
use rustc_hash::FxHashMap;
use statements::{Statement, words};

pub fn begins(head: &[u8]) -> bool {
    statements::without_comments(head).trim_ascii_start().starts_with(".version")
}

/// A function or a variable.
#[derive(Default)]
struct Item<'a> {
    module: usize,
    name: &'a str,
    /// A function's head, or a variable's declaration.
    head: &'a str,
    /// A function's statements, or a variable's value.
    statements: Vec<Statement<'a>>,
    is_kernel: bool,
    shared_bytes: Bytes,
}

#[derive(Default)]
struct Module<'a> {
    arch: &'a str,
    /// Those that are not a toolkit's headers.
    files: FxHashMap<u32, &'a str>,
    is_from_gcc: bool,
    has_kernels: bool,
}

#[derive(Default)]
struct Program<'a> {
    modules: Vec<Module<'a>>,
    items: Vec<Item<'a>>,
    /// By module and name, and without the module for those that look outside their own.
    numbers: FxHashMap<(Option<usize>, &'a str), usize>,
    imports: Vec<&'a str>,
}

/// Reads modules that are linked together.
pub(super) fn read(modules: &[&[u8]]) -> Result<Contents, Problem> {
    let mut budget = Budget::for_size(modules.iter().map(|module| module.len()).sum());
    let texts: Vec<_> = modules.iter().map(|module| statements::without_comments(module)).collect();
    let mut program = Program::default();
    for (text, bytes) in texts.iter().zip(modules) {
        program.add_module(text, bytes.starts_with(b"// BEGIN PREAMBLE"))?;
    }
    let mut bodies: Vec<_> =
        program.items.iter().map(|item| program.body(item, &mut budget)).collect::<Result<_, _>>()?;

    let mut contents = Contents::default();

    for (entry, item) in program.items.iter().enumerate().filter(|(_, item)| item.is_kernel) {
        let mut kernel = Kernel { symbol: item.name.to_owned(), facts: program.facts(item), entry };
        let (mut shared, mut reached) = (Bytes(0), Vec::new());
        atomics::reach(entry, &bodies, &mut budget, |number, budget| {
            let Item { name, statements, shared_bytes, .. } = &program.items[number];
            shared += *shared_bytes;
            if offscope_trace::names::gcc_region(name).is_some() {
                reached.push(number);
                budget.spend(statements.len())?;
            }
            Ok(())
        })?;
        if let Some((file, line)) =
            reached.iter().find_map(|number| program.directive(&program.items[*number]))
        {
            (kernel.facts.file, kernel.facts.line) = (Some(file.to_owned()), Some(line));
        }
        // GCC merges a reduction in the region's own code, on the directive's line.
        for number in reached {
            for found in bodies[number].found.iter_mut().filter(|found| found.atomic.line.is_some()) {
                found.is_runtime |=
                    (&found.atomic.file, found.atomic.line) == (&kernel.facts.file, kernel.facts.line);
            }
        }
        kernel.facts.shared_bytes = Some(shared);
        budget.spend(kernel.facts.arch.len() + kernel.facts.file.as_ref().map_or(0, String::len))?;
        atomics::gather(&mut kernel, &bodies, &mut budget)?;
        contents.kernels.push(kernel);
    }
    Ok(contents.mind_imports(
        program.imports.iter().copied().filter(|name| !program.numbers.contains_key(&(None, name))),
    ))
}

impl<'a> Program<'a> {
    fn add_module(&mut self, text: &'a str, is_from_gcc: bool) -> Result<(), Problem> {
        let (number, mut module) = (self.modules.len(), Module { is_from_gcc, ..Module::default() });
        let (mut head, mut function) = ("", Item::default());
        statements::each(text, |statement, depth| match (statement, depth) {
            (Statement::Text(text), _) if text.starts_with(".file") => {
                let file = words(text)
                    .nth(1)
                    .and_then(|number| number.parse::<u32>().ok())
                    .zip(text.split('"').nth(1));
                module.files.extend(file.filter(|(_, path)| !is_toolkit_header(path) && *path != "<dummy>"));
            }
            (Statement::Text(text), 0) if text.starts_with(".target") => {
                module.arch = words(text).nth(1).unwrap_or_default();
            }
            (Statement::Text(text), 0) if function_name(text).is_some() => {
                head = text;
                self.imports.extend(
                    function_name(text).filter(|_| text.starts_with(".extern")).map(|(name, _)| name),
                );
            }
            (Statement::Text(text), 0) => {
                let (head, value) = text.split_once('=').unwrap_or((text, ""));
                if let Some(name) = variable_name(head).filter(|_| !head.starts_with(".extern")) {
                    let (statements, shared_bytes) = (vec![Statement::Text(value)], shared_bytes(head));
                    self.add(Item { module: number, name, head, statements, shared_bytes, is_kernel: false });
                }
            }
            (Statement::Open, 0) => {
                let (name, is_kernel) = function_name(head).unwrap_or_default();
                function = Item {
                    module: number,
                    name,
                    head: std::mem::take(&mut head),
                    is_kernel,
                    ..Item::default()
                };
                module.has_kernels |= is_kernel;
            }
            (Statement::Close, 0) => self.add(std::mem::take(&mut function)),
            (Statement::Text(text), _) if text.starts_with(".shared") => {
                function.shared_bytes += shared_bytes(text)
            }
            (Statement::Text(text), _) if text.starts_with(".reg") || text.is_empty() => {}
            (Statement::Text(_) | Statement::Label(_), 1..) => function.statements.push(statement),
            _ => {}
        })?;
        self.modules.push(module);
        Ok(())
    }

    fn add(&mut self, item: Item<'a>) {
        self.numbers.insert((Some(item.module), item.name), self.items.len());
        self.numbers.entry((None, item.name)).or_insert(self.items.len());
        self.items.push(item);
    }

    fn find(&self, module: usize, name: &str) -> Option<usize> {
        self.numbers.get(&(Some(module), name)).or_else(|| self.numbers.get(&(None, name))).copied()
    }

    fn body(&self, item: &Item<'a>, budget: &mut Budget) -> Result<Body, Problem> {
        let module = &self.modules[item.module];
        // GCC compiles all of the user's code into one module, and adds one for each part of its libraries.
        let is_runtime =
            (module.is_from_gcc && !module.has_kernels) || openmp::is_runtime_function(item.name);
        let (mut body, mut has_atomics) = (Body { is_runtime, ..Body::default() }, false);
        for statement in &item.statements {
            if let Statement::Text(text) = statement
                && !text.starts_with('.')
            {
                let (name, operands, _) = instructions::parts(text);
                has_atomics |= instructions::is_atomic(name);
                let names = words(operands)
                    .filter(|word| !word.starts_with(|c: char| c == '%' || c.is_ascii_digit()));
                body.calls.extend(names.filter_map(|name| self.find(item.module, name)));
            }
        }
        body.calls.sort_unstable();
        body.calls.dedup();
        if has_atomics {
            let places: Vec<_> = self.places(item).collect();
            let steps = instructions::steps(&item.statements, module.is_from_gcc);
            body.found = atomics::find(&steps, |number| places[number as usize], budget)?;
        }
        Ok(body)
    }

    /// The user's line for each statement. A header's code follows the line that it was inlined at.
    fn places(&self, item: &Item<'a>) -> impl Iterator<Item = Option<(&'a str, u32)>> {
        let files = &self.modules[item.module].files;
        item.statements.iter().scan(None, move |place, statement| {
            if let Statement::Text(text) = statement
                && let Some(location) = text.strip_prefix(".loc").filter(|rest| !rest.starts_with("al"))
            {
                let own = |text: &str| {
                    let mut numbers = words(text).map(|word| word.parse().ok());
                    Some((*files.get(&numbers.next()??)?, numbers.next()?.filter(|line| *line > 0)?))
                };
                let caller = location.split_once("inlined_at").map(|(_, caller)| own(caller).or(*place));
                *place = own(location).or(caller.flatten());
            }
            Some(*place)
        })
    }

    /// GCC's kernel has no lines. The functions of its region return on the directive's.
    fn directive(&self, function: &Item<'a>) -> Option<(&'a str, u32)> {
        let returns = |statement: &Statement| matches!(statement, Statement::Text("ret"));
        self.places(function).zip(&function.statements).find(|(_, statement)| returns(statement))?.0
    }

    fn facts(&self, kernel: &Item<'a>) -> Facts {
        let environment = self.find(kernel.module, &format!("{}{}", kernel.name, openmp::ENVIRONMENT));
        let threads = |directive| {
            let mut extent =
                words(kernel.head.split_once(directive)?.1).map_while(|word| word.parse::<u32>().ok());
            extent.try_fold(1u32, u32::checked_mul)
        };
        let directive = names::openmp_region(kernel.name).map(|(_, line)| line);
        let place = openmp::place_of_kernel(self.places(kernel).flatten(), directive);
        let mut facts = Facts {
            arch: self.modules[kernel.module].arch.to_owned(),
            file: place.map(|(file, _)| file.to_owned()),
            line: directive.or(place.map(|(_, line)| line)),
            min_threads: threads(".reqntid"),
            max_threads: threads(".reqntid").or(threads(".maxntid")),
            warp_size: Some(32),
            ..Facts::default()
        };
        if let Some(Item { head, statements, .. }) = environment.map(|number| &self.items[number])
            && let [Statement::Text(value)] = statements[..]
        {
            openmp::configure(&mut facts, &initial_bytes(head, value));
        }
        facts
    }
}

/// The name in `.visible .func (.param .u32 result) name (...)`, and whether it is a kernel's.
fn function_name(head: &str) -> Option<(&str, bool)> {
    let mut rest = head;
    let is_kernel = loop {
        let directive = rest.strip_prefix('.')?;
        let length = directive.bytes().take_while(u8::is_ascii_alphabetic).count();
        rest = directive[length..].trim_ascii_start();
        match &directive[..length] {
            kind @ ("entry" | "func") => break kind == "entry",
            "visible" | "weak" | "extern" => {}
            _ => return None,
        }
    };
    if rest.starts_with('(') {
        rest = rest.split_once(')')?.1;
    }
    Some((words(rest).next()?, is_kernel))
}

/// The name in `.shared .align 4 .b8 name[4][256]`.
fn variable_name(declaration: &str) -> Option<&str> {
    words(declaration.split('[').next()?).last().filter(|_| declaration.starts_with('.'))
}

fn element_bytes(declaration: &str) -> u64 {
    let types = declaration.split_ascii_whitespace().filter_map(|word| size_of_type(word.strip_prefix('.')?));
    types.map(u64::from).fold(1, u64::saturating_mul) / 8
}

fn shared_bytes(declaration: &str) -> Bytes {
    if !declaration.split_ascii_whitespace().any(|word| word == ".shared") {
        return Bytes(0);
    }
    let extents = declaration.split('[').skip(1).map(|rest| words(rest).next()?.parse::<u64>().ok());
    Bytes(extents.map(Option::unwrap_or_default).fold(element_bytes(declaration), u64::saturating_mul))
}

/// The start of a variable's value. Zeros at its end may be left out.
fn initial_bytes(declaration: &str, value: &str) -> Vec<u8> {
    let size = element_bytes(declaration).clamp(1, 8) as usize;
    let numbers = value
        .trim_start_matches([' ', '{'])
        .split([',', '}'])
        .map_while(|number| number.trim().parse::<i128>().ok());
    let bytes = numbers.flat_map(|number| number.to_le_bytes().into_iter().take(size));
    bytes.chain(std::iter::repeat(0)).take(openmp::CONFIGURATION_BYTES).collect()
}
