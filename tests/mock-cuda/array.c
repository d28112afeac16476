/* Arrays, whose texels are packed rows, and the texture and surface objects that name them. No kernel reads those. */
#include "mock.h"

enum { MAX_LEVELS = 16 };

/* An array, or a mipmap of such arrays. */
struct CUarray_st {
    Object object;
    char *texels;
    size_t pitch, slice;
    CUarray levels[MAX_LEVELS];
};

static size_t at_least_one(size_t size) { return size ? size : 1; }

static CUarray new_array(const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned level) {
    size_t bytes = shape->Format == CU_AD_FORMAT_FLOAT ? 4 : shape->Format == CU_AD_FORMAT_HALF ? 2 : 1 << (shape->Format - 1) % 7;
    CUarray array = create(K_ARRAY, sizeof *array);
    array->pitch = at_least_one(shape->Width >> level) * shape->NumChannels * bytes;
    array->slice = array->pitch * at_least_one(shape->Height >> level);
    array->texels = calloc(at_least_one(shape->Depth), array->slice);
    return array;
}

bool texels_of(CUarray array, char **texels, size_t *pitch, size_t *slice) {
    if (!is_live(array, K_ARRAY) || !array->texels) return false;
    *texels = array->texels, *pitch = array->pitch, *slice = array->slice;
    return true;
}

ENTRY(CONTEXT, cuArray3DCreate_v2, (CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape), (array, shape)) {
    if (!array || !shape || !shape->Width) return CUDA_ERROR_INVALID_VALUE;
    *array = new_array(shape, 0);
    return CUDA_SUCCESS;
}

ENTRY(CONTEXT, cuArrayDestroy, (CUarray array), (array)) {
    if (!is_live(array, K_ARRAY)) return CUDA_ERROR_INVALID_HANDLE;
    for (int i = 0; i < MAX_LEVELS && array->levels[i]; i++) cuArrayDestroy_body(array->levels[i]);
    free(array->texels);
    return destroy(array, K_ARRAY);
}

ENTRY(CONTEXT, cuMipmappedArrayCreate, (CUmipmappedArray *mipmap, const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels),
      (mipmap, shape, levels)) {
    if (!mipmap || !shape || !shape->Width || levels > MAX_LEVELS) return CUDA_ERROR_INVALID_VALUE;
    CUarray whole = create(K_ARRAY, sizeof *whole);
    for (unsigned i = 0; i < levels; i++) whole->levels[i] = new_array(shape, i);
    *mipmap = (CUmipmappedArray)whole;
    return CUDA_SUCCESS;
}

ENTRY(CONTEXT, cuMipmappedArrayGetLevel, (CUarray *array, CUmipmappedArray mipmap, unsigned level), (array, mipmap, level)) {
    if (!is_live(mipmap, K_ARRAY)) return CUDA_ERROR_INVALID_HANDLE;
    *array = level < MAX_LEVELS ? ((CUarray)mipmap)->levels[level] : NULL;
    return *array ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

ENTRY(CONTEXT, cuMipmappedArrayDestroy, (CUmipmappedArray mipmap), (mipmap)) { return cuArrayDestroy_body((CUarray)mipmap); }

static CUresult new_object(unsigned long long *object, const CUDA_RESOURCE_DESC *resource) {
    static unsigned long long last;
    bool is_array = resource->resType <= CU_RESOURCE_TYPE_MIPMAPPED_ARRAY;
    if (is_array ? !is_live(resource->res.array.hArray, K_ARRAY) : !allocation_at(resource->res.linear.devPtr))
        return CUDA_ERROR_INVALID_VALUE;
    *object = ++last;
    return CUDA_SUCCESS;
}

ENTRY(CONTEXT, cuTexObjectCreate,
      (CUtexObject *texture, const CUDA_RESOURCE_DESC *resource, const CUDA_TEXTURE_DESC *how, const CUDA_RESOURCE_VIEW_DESC *view),
      (texture, resource, how, view)) {
    return new_object(texture, resource);
}

ENTRY(CONTEXT, cuSurfObjectCreate, (CUsurfObject *surface, const CUDA_RESOURCE_DESC *resource), (surface, resource)) {
    return new_object(surface, resource);
}

ENTRY(CONTEXT, cuTexObjectDestroy, (CUtexObject texture), (texture)) { return CUDA_SUCCESS; }
ENTRY(CONTEXT, cuSurfObjectDestroy, (CUsurfObject surface), (surface)) { return CUDA_SUCCESS; }
