/* Stands for the dispatcher's library of a PyTorch that is newer than any we know. */
unsigned long aoti_torch_abi_version(void) { return 3ul << 56 | 1ul << 48; }
