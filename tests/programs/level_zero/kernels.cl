kernel void fill(global uint *to, uint value) { to[get_global_id(0)] = value; }

kernel void copy(global uint *to, global const uint *from) { to[get_global_id(0)] = from[get_global_id(0)]; }
