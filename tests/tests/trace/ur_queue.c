/* A fill and two copies on the first UR device. Prints what could show that they are being timed. */
#include <stdbool.h>
#include <stdio.h>
#include <ur_api.h>

int main(void) {
  static int host[256], seven = 7;
  ur_adapter_handle_t adapter;
  ur_platform_handle_t platform;
  ur_device_handle_t device;
  ur_context_handle_t context;
  ur_queue_handle_t queue;
  ur_mem_handle_t buffer;
  ur_event_handle_t filled;
  ur_queue_flags_t flags;
  uint64_t time = 7;
  if (urLoaderInit(0, NULL) || urAdapterGet(1, &adapter, NULL) || urPlatformGet(adapter, 1, &platform, NULL) ||
      urDeviceGet(platform, UR_DEVICE_TYPE_ALL, 1, &device, NULL) || urContextCreate(1, &device, NULL, &context) ||
      urQueueCreate(context, device, NULL, &queue) ||
      urMemBufferCreate(context, UR_MEM_FLAG_READ_WRITE, sizeof host, NULL, &buffer) ||
      urEnqueueMemBufferWrite(queue, buffer, false, 0, sizeof host, host, 0, NULL, NULL) ||
      urEnqueueMemBufferFill(queue, buffer, &seven, sizeof seven, 0, 64, 0, NULL, &filled) ||
      urEnqueueMemBufferRead(queue, buffer, true, 0, 128, host, 0, NULL, NULL) || urEventWait(1, &filled) ||
      urQueueGetInfo(queue, UR_QUEUE_INFO_FLAGS, sizeof flags, &flags, NULL))
    return 1;
  ur_result_t result = urEventGetProfilingInfo(filled, UR_PROFILING_INFO_COMMAND_END, sizeof time, &time, NULL);
  printf("value %d, flags %u, profiling %d %lu\n", host[0], flags, result, time);
  return urEventRelease(filled) || urMemRelease(buffer) || urQueueRelease(queue) || urContextRelease(context) ||
         urAdapterRelease(adapter) || urLoaderTearDown();
}
