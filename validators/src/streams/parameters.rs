//! What a kernel's parameters are for, as far as their sizes and the kernel's mangled name tell.

use offtrace_core::site::demangle;

/// The largest struct that is searched for pointers. A larger one may have stale addresses in the parts
/// that the kernel doesn't use.
pub const MAX_BUNDLE: usize = 64;

/// What a kernel's parameter is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Purpose {
    /// Too small for an address.
    Scalar,
    /// A pointer to const.
    Input,
    /// The kernel's only pointer that isn't const, which the kernel must write to have any effect.
    OnlyOutput,
    /// A pointer that isn't const, in a kernel that also has a pointer to const or a 64-bit scalar.
    Output,
    /// Any other pointer; or, with no declaration to go by, any eight bytes.
    Pointer,
    /// A pointer to volatile, which is shared on purpose.
    Flag,
    /// A small struct or a 64-bit number. It gives accesses only if all its words are addresses.
    Bundle,
    /// A large struct.
    Opaque,
}

/// Whether the memory that a parameter points to can hold addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Contents {
    /// Numbers, or vectors of numbers.
    Numbers,
    /// Pointers.
    Pointers,
    /// Structs, which may have pointers among their members.
    Structs,
    /// The type is `void` or a 64-bit integer, or there is no declaration to go by.
    Unknown,
}

/// One parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Parameter {
    /// The parameter's size in bytes.
    pub size: usize,
    /// What the parameter is for.
    pub purpose: Purpose,
    /// What the parameter points to.
    pub contents: Contents,
    /// The size of the type that the parameter points to; a low guess where that type is unknown.
    pub element: u64,
}

/// The parameters of the kernel `name`, where its mangled name is all there is to go by. Only the pointers among them
/// have a size that is known.
pub fn declared(name: &str) -> Option<Vec<Parameter>> {
    const SMALL: [&str; 6] = ["bool", "char", "signed char", "short", "int", "float"];
    let size = |ty: &&str| match ty.trim_start_matches("unsigned ") {
        ty if SMALL.contains(&ty) => (0, 4),
        ty if ty.ends_with('*') || ["long", "long long", "double"].contains(&ty) => (0, 8),
        _ => (0, usize::MAX),
    };
    let declaration = name.starts_with("_Z").then(|| demangle(name))?;
    Some(classify(name, &Vec::from_iter(parameter_types(&declaration)?.iter().map(size))))
}

/// The parameters of the kernel `name`, which have these offsets and sizes.
pub fn classify(name: &str, layout: &[(usize, usize)]) -> Vec<Parameter> {
    let declaration = demangle(name);
    let types = parameter_types(&declaration).filter(|types| types.len() == layout.len());
    let describe = |(index, &(_, size)): (usize, &(usize, usize))| {
        let pointee = types.as_ref().and_then(|types| types[index].strip_suffix('*'));
        let purpose = match (size, pointee) {
            (..8, _) => Purpose::Scalar,
            (8, Some(pointee)) if pointee.ends_with("volatile") || pointee.ends_with("volatile const") => {
                Purpose::Flag
            }
            (8, Some(pointee)) if pointee.ends_with("const") => Purpose::Input,
            (8, Some(_)) => Purpose::Pointer,
            (8, None) if !name.starts_with("_Z") => Purpose::Pointer,
            (..=MAX_BUNDLE, _) if size.is_multiple_of(8) => Purpose::Bundle,
            _ => Purpose::Opaque,
        };
        Parameter {
            size,
            purpose,
            contents: pointee.map_or(Contents::Unknown, contents),
            element: pointee.map_or(4, element_size),
        }
    };
    let mut all: Vec<Parameter> = layout.iter().enumerate().map(describe).collect();
    let count = |purpose| all.iter().filter(|parameter| parameter.purpose == purpose).count();
    let has_structs =
        count(Purpose::Opaque) + count(Purpose::Flag) > 0 || all.iter().any(|parameter| parameter.size > 8);
    let pointers = match (count(Purpose::Pointer), count(Purpose::Input)) {
        (1, _) if !has_structs && count(Purpose::Bundle) == 0 => Purpose::OnlyOutput,
        (1, _) if !has_structs => Purpose::Output,
        (_, 1..) => Purpose::Output,
        _ => Purpose::Pointer,
    };
    all.iter_mut()
        .filter(|parameter| parameter.purpose == Purpose::Pointer)
        .for_each(|parameter| parameter.purpose = pointers);
    all
}

/// The types in the last parentheses of a demangled name.
fn parameter_types(declaration: &str) -> Option<Vec<&str>> {
    let list = declaration.strip_suffix(')')?;
    let (mut types, mut end, mut depth) = (Vec::new(), list.len(), 0);
    for (index, letter) in list.char_indices().rev() {
        match (letter, depth) {
            (',' | '(', 0) => {
                types.insert(0, list[index + 1..end].trim());
                end = index;
                if letter == '(' {
                    types.retain(|ty| !ty.is_empty());
                    return Some(types);
                }
            }
            (')' | '>' | '}' | ']', _) => depth += 1,
            ('(' | '<' | '{' | '[', _) => depth -= 1,
            _ => {}
        }
    }
    None
}

fn contents(pointee: &str) -> Contents {
    #[rustfmt::skip]
    const NUMBERS: &[&str] = &[
        "bool", "char", "uchar", "short", "ushort", "int", "uint", "float", "double", "half", "__half",
        "__nv_bfloat",
    ];
    if pointee.contains('*') {
        return Contents::Pointers;
    }
    let name = pointee.split(' ').rfind(|word| !matches!(*word, "const" | "volatile" | "restrict"));
    // A vector type is named after its element, with a number.
    match name.unwrap_or_default().trim_end_matches(|letter: char| letter.is_ascii_digit()) {
        "void" | "long" => Contents::Unknown,
        name if NUMBERS.contains(&name) => Contents::Numbers,
        _ => Contents::Structs,
    }
}

fn element_size(pointee: &str) -> u64 {
    match pointee.trim_end_matches("const").trim().trim_start_matches("unsigned ") {
        "double" | "long" | "long long" => 8,
        "float" | "int" => 4,
        _ => 1,
    }
}

#[cfg(test)]
mod tests {
    use super::Purpose::*;
    use super::*;

    fn purposes(name: &str, sizes: &[usize]) -> Vec<Purpose> {
        let layout: Vec<_> = sizes.iter().map(|&size| (0, size)).collect();
        classify(name, &layout).iter().map(|parameter| parameter.purpose).collect()
    }

    #[test]
    fn const_tells_inputs_from_outputs() {
        // twice(float const*, float*), split(float const*, float*, float*), add(float*, float*, int)
        assert_eq!(purposes("_Z5twicePKfPf", &[8, 8]), [Input, OnlyOutput]);
        assert_eq!(purposes("_Z5splitPKfPfS1_", &[8, 8, 8]), [Input, Output, Output]);
        assert_eq!(purposes("_Z3addPfS_i", &[8, 8, 4]), [Pointer, Pointer, Scalar]);
    }

    #[test]
    fn a_struct_may_hold_the_output() {
        // gather(float*, Pair<int, int>), spin(int volatile*, long)
        assert_eq!(purposes("_Z6gatherPf4PairIiiE", &[8, 16]), [Pointer, Bundle]);
        assert_eq!(purposes("_Z6gatherPf4PairIiiE", &[8, 4096]), [Pointer, Opaque]);
        assert_eq!(purposes("_Z4spinPVil", &[8, 8]), [Flag, Bundle]);
    }

    #[test]
    fn a_type_tells_whether_memory_can_hold_addresses() {
        let types =
            ["unsigned int const", "float4", "char*", "float* const", "Node const", "unsigned long", "void"];
        let expected = {
            use Contents::*;
            [Numbers, Numbers, Pointers, Pointers, Structs, Unknown, Unknown]
        };
        assert_eq!(types.map(contents), expected);
    }

    #[test]
    fn a_name_alone_tells_the_pointers() {
        let of =
            |name| declared(name).map(|all| Vec::from_iter(all.iter().map(|parameter| parameter.purpose)));
        assert_eq!(of("_Z4fillPjjj"), Some(vec![OnlyOutput, Scalar, Scalar]));
        assert_eq!(of("_Z6gatherPf4PairIiiE"), Some(vec![Pointer, Opaque]));
        assert_eq!((of("_Z7nothingv"), of("fill")), (Some(Vec::new()), None));
    }

    #[test]
    fn a_c_name_tells_only_sizes() {
        assert_eq!(purposes("fill", &[8, 4]), [OnlyOutput, Scalar]);
        assert_eq!(purposes("add", &[8, 8]), [Pointer, Pointer]);
    }
}
