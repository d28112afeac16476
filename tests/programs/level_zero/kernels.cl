kernel void fill(global uint *to, uint value) { to[get_global_id(0)] = value; }

kernel void copy(global uint *to, global const uint *from) { to[get_global_id(0)] = from[get_global_id(0)]; }

kernel void wide(global uint *to, global const char *from) { to[get_global_id(0)] = *(global const ulong *)from; }

kernel void reverse(global uint *to, local uint *tile, uint waits_below) {
    size_t own = get_local_id(0);
    tile[own] = own;
    if (own < waits_below) barrier(CLK_LOCAL_MEM_FENCE);
    to[get_global_id(0)] = tile[63 - own];
}

kernel void follow(global uint *to, global const ulong *from) {
    to[get_global_id(0)] = (*(global uint *global const *)from)[get_global_id(0)];
}

kernel void waits(global uint *to, uint waits_below) {
    if (get_local_id(0) < waits_below) barrier(CLK_GLOBAL_MEM_FENCE);
    to[get_global_id(0)] = 1;
}
