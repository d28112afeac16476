//! Reads a C header, through bindgen, into the few kinds of declaration that we need.

use anyhow::{Context, Result};
use quote::ToTokens;
use std::collections::BTreeSet;
use std::path::PathBuf;

/// A C type, with the distinctions that the doors care about.
#[derive(Clone, PartialEq)]
pub enum Type {
    Named(String),
    /// A pointer to a struct that the header never defines.
    Handle,
    Pointer {
        to: Box<Type>,
        mutable: bool,
    },
    Array(Box<Type>, String),
    Callback,
    Void,
}

#[derive(Clone, PartialEq)]
pub struct Constant {
    pub name: String,
    pub ty: String,
    pub value: i128,
}

#[derive(Clone, PartialEq)]
pub struct Record {
    pub name: String,
    pub union: bool,
    pub repr: String,
    pub fields: Vec<(String, Type)>,
}

#[derive(Clone, PartialEq)]
pub struct Function {
    pub name: String,
    pub params: Vec<(String, Type)>,
    pub returns: Type,
}

#[derive(Default)]
pub struct Header {
    pub aliases: Vec<(String, Type)>,
    pub constants: Vec<Constant>,
    pub records: Vec<Record>,
    pub functions: Vec<Function>,
}

impl Header {
    /// Parses `source`, keeping what `wanted` (a regular expression) names and all that it uses.
    pub fn parse(source: &str, includes: &[PathBuf], wanted: &str) -> Result<Header> {
        let text = bindgen::builder()
            .header_contents("input.h", source)
            .clang_args(includes.iter().map(|path| format!("-I{}", path.display())))
            .clang_arg("-std=c2x")
            .allowlist_item(wanted)
            .prepend_enum_name(false)
            .generate_comments(false)
            .layout_tests(false)
            .formatter(bindgen::Formatter::None)
            .generate()
            .context("cannot parse the headers")?
            .to_string();
        let items = syn::parse_file(&text)?.items;
        let reader = Reader { opaque: items.iter().filter_map(opaque_name).collect() };
        let mut header = Header::default();
        for item in &items {
            reader.add(item, &mut header);
        }
        Ok(header)
    }

    /// Follows typedefs to the type beneath them.
    pub fn resolve<'a>(&'a self, ty: &'a Type) -> &'a Type {
        let Type::Named(name) = ty else { return ty };
        match self.aliases.iter().find(|(alias, _)| alias == name) {
            Some((_, target)) => self.resolve(target),
            None => ty,
        }
    }

    /// Makes `name`, and so every constant of that type, a `Status`.
    pub fn use_as_status(&mut self, name: &str) {
        for (_, target) in self.aliases.iter_mut().filter(|(alias, _)| alias == name) {
            *target = Type::Named("Status".into());
        }
    }
}

fn opaque_name(item: &syn::Item) -> Option<String> {
    let syn::Item::Struct(record) = item else { return None };
    let first = record.fields.iter().next()?.ident.as_ref()?;
    (first == "_unused").then(|| record.ident.to_string())
}

struct Reader {
    opaque: BTreeSet<String>,
}

impl Reader {
    fn add(&self, item: &syn::Item, header: &mut Header) {
        match item {
            syn::Item::Type(alias) => header.aliases.push((alias.ident.to_string(), self.ty(&alias.ty))),
            // bindgen writes `typedef enum a b` as `pub use self::a as b`.
            syn::Item::Use(import) => {
                if let syn::UseTree::Path(path) = &import.tree
                    && let syn::UseTree::Rename(rename) = &*path.tree
                {
                    let target = Type::Named(rename.ident.to_string());
                    header.aliases.push((rename.rename.to_string(), target));
                }
            }
            syn::Item::Const(constant) => {
                if let (Type::Named(ty), Ok(value)) = (self.ty(&constant.ty), tokens(&constant.expr).parse())
                {
                    header.constants.push(Constant { name: constant.ident.to_string(), ty, value });
                }
            }
            syn::Item::Struct(record) if self.opaque.contains(&record.ident.to_string()) => {
                header.aliases.push((record.ident.to_string(), Type::Void));
            }
            syn::Item::Struct(record) if record.generics.params.is_empty() => {
                header.records.push(self.record(&record.ident, &record.attrs, record.fields.iter(), false));
            }
            syn::Item::Union(record) => {
                header.records.push(self.record(
                    &record.ident,
                    &record.attrs,
                    record.fields.named.iter(),
                    true,
                ));
            }
            syn::Item::ForeignMod(block) => {
                header.functions.extend(block.items.iter().filter_map(|item| self.function(item)));
            }
            _ => {}
        }
    }

    fn record<'a>(
        &self,
        name: &syn::Ident,
        attributes: &[syn::Attribute],
        fields: impl Iterator<Item = &'a syn::Field>,
        union: bool,
    ) -> Record {
        Record {
            name: name.to_string(),
            union,
            repr: attributes.iter().filter(|a| a.path().is_ident("repr")).map(tokens).collect(),
            fields: fields.map(|field| (tokens(&field.ident), self.ty(&field.ty))).collect(),
        }
    }

    fn function(&self, item: &syn::ForeignItem) -> Option<Function> {
        let syn::ForeignItem::Fn(function) = item else { return None };
        let params = function.sig.inputs.iter().filter_map(|input| match input {
            syn::FnArg::Typed(param) => Some((tokens(&param.pat), self.ty(&param.ty))),
            syn::FnArg::Receiver(_) => None,
        });
        let returns = match &function.sig.output {
            syn::ReturnType::Default => Type::Void,
            syn::ReturnType::Type(_, ty) => self.ty(ty),
        };
        Some(Function { name: function.sig.ident.to_string(), params: params.collect(), returns })
    }

    fn ty(&self, ty: &syn::Type) -> Type {
        match ty {
            syn::Type::Ptr(pointer) => match self.ty(&pointer.elem) {
                Type::Named(name) if self.opaque.contains(&name) => Type::Handle,
                to => Type::Pointer { to: Box::new(to), mutable: pointer.mutability.is_some() },
            },
            syn::Type::Array(array) => {
                Type::Array(Box::new(self.ty(&array.elem)), tokens(&array.len).replace("usize", ""))
            }
            syn::Type::Path(path) => path.path.segments.last().map_or(Type::Void, |last| self.named(last)),
            _ => Type::Void,
        }
    }

    fn named(&self, segment: &syn::PathSegment) -> Type {
        let name = segment.ident.to_string();
        if name == "__BindgenBitfieldUnit"
            && let syn::PathArguments::AngleBracketed(generics) = &segment.arguments
            && let Some(syn::GenericArgument::Type(storage)) = generics.args.first()
        {
            return self.ty(storage);
        }
        let primitive = match name.as_str() {
            "Option" => return Type::Callback,
            "c_void" => return Type::Void,
            "c_schar" => "i8",
            "c_uchar" => "u8",
            "c_short" => "i16",
            "c_ushort" => "u16",
            "c_int" => "i32",
            "c_uint" => "u32",
            "c_long" | "c_longlong" => "i64",
            "c_ulong" | "c_ulonglong" => "u64",
            other => other,
        };
        Type::Named(primitive.into())
    }
}

fn tokens(node: &impl ToTokens) -> String {
    node.to_token_stream().to_string().replace(' ', "")
}
