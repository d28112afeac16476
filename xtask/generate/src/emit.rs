//! Turns declarations into Rust text, and numbers the functions of all APIs in one catalogue.

use crate::header::{Constant, Function, Header, Record, Type};
use crate::{layout, reach};
use std::collections::BTreeMap;
use std::ops::Range;

pub const PRELUDE: &str = "use crate::prelude::*;\n";

/// Every function and every table of names, over all APIs.
#[derive(Default)]
pub struct Catalogue {
    apis: Vec<(Facts, Range<usize>)>,
    functions: Vec<String>,
    names: BTreeMap<String, String>,
}

/// What an API's headers don't say of it. `offtrace_api::ApiInfo` explains the fields of the same names.
pub struct Facts {
    /// The generated module.
    pub module: &'static str,
    /// The constant of `Api`.
    pub constant: &'static str,
    pub name: &'static str,
    pub title: &'static str,
    /// The C type whose constants are the statuses.
    pub status_type: &'static str,
    pub unsupported: &'static str,
    pub exhausted: &'static str,
    pub has_adapters: bool,
    pub queue_noun: &'static str,
    pub category: &'static str,
    pub loaders: &'static [&'static str],
    pub headers: &'static [&'static str],
    pub inline_namespaces: &'static [(&'static str, &'static str)],
    /// How far its pointer arguments reach.
    pub reaches: reach::Rules,
}

/// One exported symbol.
pub struct Symbol<'a> {
    pub function: &'a Function,
    pub header: &'a Header,
    /// Path of its argument struct within the API's module.
    pub view: String,
    /// The name that programs write, where the symbol adds a version or a variant to it.
    pub family: &'a str,
    /// Whether a null queue means the calling thread's own default queue.
    pub is_per_thread: bool,
}

impl<'a> Symbol<'a> {
    /// A symbol that programs call by its own name.
    pub fn plain(function: &'a Function, header: &'a Header, view: String) -> Symbol<'a> {
        Symbol { function, header, view, family: &function.name, is_per_thread: false }
    }
}

impl Catalogue {
    /// The id that the next function gets.
    pub fn next_id(&self) -> usize {
        self.functions.len()
    }

    /// Records the named values of `ty`, for messages and traces.
    pub fn add_names<'a>(&mut self, ty: &str, constants: impl Iterator<Item = &'a Constant>) {
        let pairs: String = constants
            .filter(|constant| !constant.name.ends_with("FORCE_UINT32"))
            .map(|constant| format!("({}, {:?}), ", constant.value as i64, constant.name))
            .collect();
        if !pairs.is_empty() {
            self.names.entry(ty.into()).or_insert(pairs);
        }
    }

    /// Records the values of every typedef that has constants, under each of its names.
    pub fn add_enums(&mut self, header: &Header) {
        // Constants of OpenCL's plain integer types are no enumeration of those types.
        for (alias, target) in
            header.aliases.iter().filter(|(alias, _)| !["cl_uint", "cl_int"].contains(&&**alias))
        {
            // UR's `*_flags_t` is a plain integer; its bits are the values of `*_flag_t`.
            let bits = alias.replace("_flags_t", "_flag_t");
            let of_type = |constant: &&Constant| {
                // Level Zero's enumerations have their typedef's name after an underscore.
                constant.ty == bits
                    || constant.ty.strip_prefix("_ze") == Some(bits.trim_start_matches("ze"))
                    || (*target == Type::Named(constant.ty.clone()) && constant.ty.ends_with("_enum"))
            };
            self.add_names(alias, header.constants.iter().filter(of_type));
        }
    }

    /// Numbers `symbols`. Returns their ids, and the function that lists their entry points.
    pub fn add_functions(&mut self, facts: Facts, symbols: &[Symbol]) -> String {
        let (first, module, api) = (self.next_id(), facts.module, facts.constant);
        let mut ids = String::new();
        let mut entries = String::new();
        for symbol in symbols {
            let (id, view, name) = (self.next_id(), &symbol.view, &symbol.function.name);
            let constant = if view.contains("::") { view.replace("::", "_") } else { name.clone() };
            ids += &format!("    pub const {constant}: FunctionId = FunctionId({id});\n");
            entries += &format!("    {view}::entry::<D, {id}>(),\n");
            let params: String = symbol
                .function
                .params
                .iter()
                .map(|(name, ty)| self.param(&facts, symbol, name, ty))
                .collect();
            let returns = returns(symbol.function, symbol.header);
            let mut row = format!(
                "Function::new::<{module}::{view}>({name:?}, Api::{api}, Returns::{returns}, &[{params}])"
            );
            if symbol.family != name {
                row += &format!(".of_family({:?})", symbol.family);
            }
            let is_twin = |other: &Symbol| other.is_per_thread && other.view == *view;
            if let Some(twin) = symbols.iter().position(is_twin) {
                row += &format!(".with_per_thread_twin({})", first + twin);
            }
            self.functions.push(format!("    {row},\n"));
        }
        let count = symbols.len();
        self.apis.push((facts, first..first + count));
        format!(
            "pub const COUNT: usize = {count};\n\
             pub mod id {{\n    use crate::FunctionId;\n{ids}}}\n\
             pub fn entries<D: Door>() -> [usize; COUNT] {{ [\n{entries}] }}\n"
        )
    }

    fn param(&self, facts: &Facts, symbol: &Symbol, name: &str, ty: &Type) -> String {
        let (header, type_name) = (symbol.header, type_name(ty));
        let kind = match header.resolve(ty) {
            _ if type_name.starts_with("CUdeviceptr") && matches!(ty, Type::Named(_)) => "Address",
            Type::Handle => "Handle",
            Type::Callback => "Callback",
            Type::Pointer { to, mutable } => match (header.resolve(to), mutable) {
                (Type::Named(name), false) if name == "c_char" => "Text",
                (Type::Handle, false) => "Handles",
                (Type::Handle, true) => "HandleOut",
                (Type::Void, _) => "Address",
                (_, false) => "In",
                (_, true) => "Out",
            },
            _ if self.names.contains_key(&type_name) && is_bit_set(&type_name) => "Flags",
            _ if self.names.contains_key(&type_name) => "Enum",
            Type::Named(name) => match name.as_str() {
                "bool" => "Bool",
                "f32" | "f64" => "Float",
                "i8" | "i16" | "i32" | "i64" | "isize" | "Status" => "Signed",
                "u8" | "u16" | "u32" | "u64" | "usize" => "Unsigned",
                _ => "Struct",
            },
            Type::Array(..) | Type::Void => "Struct",
        };
        let pointee = match header.resolve(ty) {
            Type::Pointer { to, mutable } if kind != "Text" => Some((&**to, *mutable)),
            // The word of a struct that is passed by value is the struct's address.
            _ => (kind == "Struct").then_some((ty, false)),
        };
        let reaching = pointee.map(|(to, mutable)| {
            let is_void = *header.resolve(to) == Type::Void;
            let extent = reach::extent(facts.reaches, header, symbol.function, name, is_void);
            let module = symbol
                .view
                .rsplit_once("::")
                .map_or(facts.module.into(), |(inner, _)| format!("{}::{inner}", facts.module));
            let access = if mutable { "writing" } else { "reading" };
            format!(".reaching(Reach::{access}::<{}>({extent}))", element(header, &module, to))
        });
        format!("Param::new({name:?}, {type_name:?}, Kind::{kind}){}, ", reaching.unwrap_or_default())
    }

    /// The constants of `Api`, and each API's description with the ids of its functions.
    fn apis(&self) -> String {
        let (count, mut constants, mut all, mut rows) =
            (self.apis.len(), String::new(), Vec::new(), String::new());
        for (number, (facts, ids)) in self.apis.iter().enumerate() {
            let Facts { module, constant, name, title, unsupported, exhausted, .. } = facts;
            let Facts { has_adapters, queue_noun, category, loaders, headers, inline_namespaces, .. } = facts;
            let statuses = &self.names[facts.status_type];
            constants += &format!("    /// {title}.\n    pub const {constant}: Api = Api({number});\n");
            all.push(format!("Api::{constant}"));
            rows += &format!(
                "    (ApiInfo {{ name: {name:?}, title: {title:?}, unsupported: {module}::{unsupported}, \
                 exhausted: {module}::{exhausted}, has_adapters: {has_adapters}, queue_noun: {queue_noun:?}, \
                 category: {category:?}, loaders: &{loaders:?}, headers: &{headers:?}, \
                 inline_namespaces: &{inline_namespaces:?}, statuses: Names::new(&[{statuses}]) }}, {ids:?}),\n"
            );
        }
        format!(
            "impl Api {{\n{constants}    /// The built-in APIs. [`Api::all`] also has those that were added.\n    \
             pub const ALL: [Api; {count}] = [{}];\n}}\n\
             pub static APIS: [(ApiInfo, std::ops::Range<u16>); {count}] = [\n{rows}];\n",
            all.join(", ")
        )
    }

    pub fn finish(self) -> String {
        let (count, apis) = (self.functions.len(), self.apis());
        let modules = self.apis.iter().map(|(facts, _)| facts.module).collect::<Vec<_>>().join(", ");
        let names: String =
            self.names.iter().map(|(ty, pairs)| format!("    ({ty:?}, &[{pairs}]),\n")).collect();
        format!(
            "use crate::{{Api, ApiInfo, Function, Kind, Names, Param, Reach, Returns, {modules}}};\nuse crate::Extent::*;\n\
             {apis}\
             pub const COUNT: usize = {count};\n\
             pub static FUNCTIONS: [Function; COUNT] = [\n{}];\n\
             pub static NAMES: &[(&str, &[(i64, &str)])] = &[\n{names}];\n",
            self.functions.concat()
        )
    }
}

/// A Rust type of the same size as `ty`, for code outside `module`.
fn element(header: &Header, module: &str, ty: &Type) -> String {
    match header.resolve(ty) {
        Type::Handle | Type::Pointer { .. } | Type::Callback => "usize".into(),
        Type::Void => "u8".into(),
        Type::Array(of, length) => format!("[{}; {length}]", element(header, module, of)),
        Type::Named(name) if header.records.iter().any(|record| record.name == *name) => {
            format!("{module}::{name}")
        }
        Type::Named(name) if name == "bool" || name == "c_char" => "u8".into(),
        Type::Named(name) if name == "Status" => "i32".into(),
        Type::Named(number) => number.clone(),
    }
}

fn is_bit_set(type_name: &str) -> bool {
    type_name.contains("_flags") || ["cl_device_type", "cl_command_queue_properties"].contains(&type_name)
}

fn returns(function: &Function, header: &Header) -> &'static str {
    let has_errcode = function.params.last().is_some_and(|(name, _)| name == "errcode_ret");
    match header.resolve(&function.returns) {
        Type::Void => "Nothing",
        Type::Handle | Type::Pointer { .. } if has_errcode => "Object",
        Type::Handle | Type::Pointer { .. } => "Pointer",
        _ => "Status",
    }
}

/// The type as a C programmer knows it, without qualifiers.
fn type_name(ty: &Type) -> String {
    match ty {
        Type::Named(name) => name.clone(),
        Type::Pointer { to, .. } | Type::Array(to, _) => format!("{}*", type_name(to)),
        Type::Handle => "handle".into(),
        Type::Callback => "callback".into(),
        Type::Void => "void".into(),
    }
}

fn rust(ty: &Type) -> String {
    match ty {
        Type::Named(name) => name.clone(),
        Type::Handle => "Handle".into(),
        Type::Pointer { to, .. } => format!("Ptr<{}>", stored(to)),
        Type::Array(of, length) => format!("[{}; {length}]", stored(of)),
        Type::Callback => "Callback".into(),
        Type::Void => "c_void".into(),
    }
}

/// A type in memory. There a C `bool` may hold any byte, which a Rust `bool` may not.
fn stored(ty: &Type) -> String {
    if *ty == Type::Named("bool".into()) { "u8".into() } else { rust(ty) }
}

pub fn alias((name, target): &(String, Type)) -> String {
    format!("pub type {name} = {};\n", stored(target))
}

pub fn constant(header: &Header, Constant { name, ty, value }: &Constant) -> String {
    if *header.resolve(&Type::Named(ty.clone())) == Type::Named("Status".into()) {
        return format!("pub const {name}: Status = Status({value});\n");
    }
    format!("pub const {name}: {ty} = {value};\n")
}

pub fn record(header: &Header, record: &Record) -> String {
    let Record { name, union, repr, fields } = record;
    let keyword = if *union { "union" } else { "struct" };
    let fields: Vec<_> = fields.iter().map(|(name, ty)| format!("{name}: {}", stored(ty))).collect();
    let data = layout::plain_size(header, record)
        .map_or(format!("readable {name}"), |size| format!("plain {name} {size}"));
    format!("record!({repr} {keyword} {name} {{ {} }}); record!({data});\n", fields.join(", "))
}

/// The argument struct of a function.
pub fn view(function: &Function, header: &Header, id: usize) -> String {
    let params: Vec<_> = function.params.iter().map(|(name, ty)| format!("{name}: {}", rust(ty))).collect();
    let returns = match returns(function, header) {
        "Nothing" => "()".into(),
        "Status" => "Status".into(),
        _ => rust(&function.returns),
    };
    format!("function!({id}, {}, {}({}) -> {returns});\n", params.len(), function.name, params.join(", "))
}

/// Every typedef, constant and struct of a header.
pub fn declarations(header: &Header) -> String {
    let aliases = header.aliases.iter().map(alias);
    let constants = header.constants.iter().map(|item| constant(header, item));
    aliases.chain(constants).chain(header.records.iter().map(|item| record(header, item))).collect()
}
