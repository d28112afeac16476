//! The library that programs load: the doors, and the assembly of the layers.
