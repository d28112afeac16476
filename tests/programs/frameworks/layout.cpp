// Prints where a release of PyTorch keeps what the hooks read, in the words of their `release.rs`.
#include <ATen/core/function_schema.h>
#include <ATen/record_function.h>
#include <cstdio>
#include <torch/csrc/autograd/function.h>

#define CONSTANT(name, value) printf(#name ": usize = %zu;\n", (size_t)(value))

int main() {
    using namespace c10;
    using namespace torch::autograd;
    using at::RecordFunction;
    static_assert(sizeof(at::RecordFunctionCallback) == 40 && offsetof(at::RecordFunctionCallback, needs_inputs_) == 34);
    static_assert(offsetof(Node, topological_nr_) == offsetof(Node, sequence_nr_) + 8);
    static_assert((int)IValue::Tag::Tensor == 1 && (int)ScalarType::BFloat16 == 15 && (int)ScalarType::UInt64 == 29);
    CONSTANT(FUNCTION, offsetof(RecordFunction, fn_));
    CONSTANT(HAS_SCHEMA, offsetof(RecordFunction, fn_) + sizeof(std::string));
    CONSTANT(SEQUENCE, offsetof(RecordFunction, sequence_nr_));
    CONSTANT(INPUTS, offsetof(RecordFunction, inputs_));
    CONSTANT(OUTPUTS, offsetof(RecordFunction, outputs_));
    CONSTANT(FORWARD_THREAD, offsetof(RecordFunction, fwd_thread_id_));
    CONSTANT(IS_ASYNC, offsetof(RecordFunction, is_async_));
    CONSTANT(ARGUMENTS, offsetof(FunctionSchema, arguments_));
    CONSTANT(RETURNS, offsetof(FunctionSchema, returns_));
    CONSTANT(ARGUMENT_BYTES, sizeof(Argument));
    CONSTANT(ARGUMENT_ALIAS, offsetof(Argument, alias_info_));
    CONSTANT(ALIAS_IS_WRITE, offsetof(AliasInfo, isWrite_));
    CONSTANT(BYTES, sizeof(IValue));
    CONSTANT(TAG, offsetof(IValue, tag));
    CONSTANT(LIST_ELEMENTS, offsetof(c10::detail::ListImpl, list));
    size_t dimensions = offsetof(TensorImpl, sizes_and_strides_);
    CONSTANT(STORAGE, offsetof(TensorImpl, storage_));
    CONSTANT(AUTOGRAD, offsetof(TensorImpl, autograd_meta_));
    CONSTANT(EXTRA, offsetof(TensorImpl, extra_meta_));
    CONSTANT(OFFSET_AFTER_DIMENSIONS, offsetof(TensorImpl, storage_offset_) - dimensions);
    CONSTANT(TYPE_AFTER_DIMENSIONS, offsetof(TensorImpl, data_type_) - dimensions);
    CONSTANT(STORAGE_DATA, offsetof(StorageImpl, data_ptr_));
    CONSTANT(STORAGE_DEVICE, offsetof(StorageImpl, data_ptr_) + offsetof(DataPtr, device_));
    CONSTANT(STORAGE_BYTES, offsetof(StorageImpl, size_bytes_));
    CONSTANT(AUTOGRAD_NODE, offsetof(AutogradMeta, grad_fn_));
    printf("Layout { list_tag: %d, dimensions: %zu, node_sequence: %zu }\n", (int)IValue::Tag::GenericList, dimensions,
           offsetof(Node, sequence_nr_));
}
