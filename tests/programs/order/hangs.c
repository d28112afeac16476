// Waits that never end. Tests stop these programs with `--on-error abort`.
#include "scene.h"

static void never_set(void) {
    cl_event gate = new_gate(); // <- never_set: hang
    cl_event first = fill(a, buffer, gate); // <- never_set: hang
    fill(b, buffer, first); // <- never_set: hang
    if (fixed) clSetUserEventStatus(gate, CL_COMPLETE);
    clFinish(b); // <- never_set: hang
}

static void blocking_read(void) {
    cl_event gate = new_gate();
    clEnqueueReadBuffer(a, buffer, !fixed, 0, BYTES, target, 1, &gate, NULL); // <- blocking_read: hang
    clSetUserEventStatus(gate, CL_COMPLETE);
}

static void *idle(void *unused) {
    pause();
    return NULL;
}

static void released_unset(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, idle, NULL);
    cl_event gate = new_gate();
    fill(a, buffer, gate);
    if (fixed) clSetUserEventStatus(gate, CL_COMPLETE);
    clReleaseEvent(gate); // <- released_unset: hang
    clFinish(a); // <- released_unset: hang
}

static void *set_later(void *gate) {
    usleep(300000);
    if (fixed) clSetUserEventStatus(gate, CL_COMPLETE);
    return NULL;
}

static void setter_leaves(void) {
    pthread_t thread;
    cl_event gate = new_gate();
    fill(a, buffer, gate);
    pthread_create(&thread, NULL, set_later, gate);
    clFinish(a); // <- setter_leaves: hang
    pthread_join(thread, NULL);
}

static cl_event gates[2];

static void *wait_then_set(void *unused) {
    clWaitForEvents(1, &gates[0]);
    clSetUserEventStatus(gates[1], CL_COMPLETE);
    return NULL;
}

static void two_threads(void) {
    pthread_t thread;
    gates[0] = new_gate(), gates[1] = new_gate(); // <- two_threads: hang
    pthread_create(&thread, NULL, wait_then_set, NULL);
    if (fixed) clSetUserEventStatus(gates[0], CL_COMPLETE);
    clWaitForEvents(1, &gates[1]);
    pthread_join(thread, NULL);
}

static void *finish(void *queue) {
    clFinish(queue); // <- joined: hang
    return NULL;
}

static void joined(void) {
    pthread_t thread;
    cl_event gate = new_gate();
    fill(a, buffer, gate);
    pthread_create(&thread, NULL, finish, a);
    if (!fixed) pthread_join(thread, NULL);
    usleep(300000);
    clSetUserEventStatus(gate, CL_COMPLETE);
    pthread_join(thread, NULL);
}

static void CL_CALLBACK set_gate(cl_event event, cl_int state, void *gate) {
    usleep(100000);
    clSetUserEventStatus(gate, CL_COMPLETE);
}

// Each command's callback sets the user event that the other waits for.
static void cycle(void) {
    cl_event first = new_gate(), second = new_gate();
    clSetEventCallback(fill(a, buffer, fixed ? NULL : first), CL_COMPLETE, set_gate, second);
    clSetEventCallback(fill(b, new_buffer(), second), CL_COMPLETE, set_gate, first);
    clWaitForEvents(1, &first); // <- cycle: hang
}

// Sets the gate once a finding is on disk.
static void *set_when_reported(void *gate) {
    for (char byte = 0; !byte; usleep(10000)) {
        FILE *findings = fopen("out/findings.jsonl", "r");
        if (findings) fread(&byte, 1, 1, findings), fclose(findings);
    }
    clSetUserEventStatus(gate, CL_COMPLETE);
    return NULL;
}

static void slow(void) {
    pthread_t thread;
    cl_event gate = new_gate();
    fill(a, buffer, gate);
    pthread_create(&thread, NULL, set_when_reported, gate);
    clFinish(a);
    pthread_join(thread, NULL);
}

int main(int argc, char **argv) {
    set_up(argc, argv);
    CASE(never_set), CASE(blocking_read), CASE(released_unset), CASE(setter_leaves), CASE(two_threads);
    CASE(joined), CASE(cycle), CASE(slow);
    return 64;
}
