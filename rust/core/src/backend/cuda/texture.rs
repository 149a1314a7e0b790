//! Texture objects and CUDA arrays. Every function here needs the GPU's context current.

use super::driver::Driver;
use super::gpu::{Gpu, attribute};
use super::programmable::Owned;
use crate::Result;
use crate::backend::{AddressMode, Sampling, Texel, Texels, TextureLimits};
use crate::element::DataType;
use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::sys::*;
use std::ptr::{null, null_mut};

fn format(texel: Texel) -> CUarray_format {
    use CUarray_format::*;
    match texel.dtype {
        DataType::Uint8 => CU_AD_FORMAT_UNSIGNED_INT8,
        DataType::Int8 => CU_AD_FORMAT_SIGNED_INT8,
        DataType::Int16 => CU_AD_FORMAT_SIGNED_INT16,
        DataType::Int32 => CU_AD_FORMAT_SIGNED_INT32,
        DataType::Float16 => CU_AD_FORMAT_HALF,
        DataType::Float32 => CU_AD_FORMAT_FLOAT,
        other => unreachable!("a texture of {other} is refused before it gets here"),
    }
}

pub fn limits(gpu: &Gpu, texel: Texel) -> Result<TextureLimits> {
    let (get, mut linear) = (|which| attribute(gpu.driver(), gpu.device, which), 0);
    // SAFETY: the call writes only the local.
    unsafe {
        gpu.driver().cuDeviceGetTexture1DLinearMaxWidth(
            &raw mut linear,
            format(texel),
            texel.channels as u32,
            gpu.device,
        )
    }?;
    Ok(TextureLimits {
        alignment: get(CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT)?,
        pitch_alignment: get(CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT)?,
        linear: linear as u64,
        pitched: [
            get(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_WIDTH)?,
            get(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_HEIGHT)?,
            get(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_PITCH)?,
        ],
        arrays: [
            [get(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_WIDTH)?, 0, 0],
            [
                get(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_WIDTH)?,
                get(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_HEIGHT)?,
                0,
            ],
            [
                get(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_WIDTH)?,
                get(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_HEIGHT)?,
                get(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_DEPTH)?,
            ],
        ],
    })
}

pub fn new_array(gpu: &'static Gpu, texel: Texel, extents: &[u64]) -> Result<Owned> {
    let (extent, mut array) =
        (|index| extents.get(index).map_or(0, |&extent: &u64| extent as usize), null_mut());
    let shape = CUDA_ARRAY3D_DESCRIPTOR {
        Width: extent(0),
        Height: extent(1),
        Depth: extent(2),
        Format: format(texel),
        NumChannels: texel.channels as u32,
        Flags: 0,
    };
    // SAFETY: the call writes only the local.
    unsafe { gpu.driver().cuArray3DCreate_v2(&raw mut array, &raw const shape) }?;
    // SAFETY: `Owned` passes the array that it was made with.
    Ok(Owned { gpu, raw: array as u64, destroy: |driver, raw| unsafe { driver.cuArrayDestroy(raw as _) } })
}

/// # Safety
/// The texels must be this GPU's, and within its limits.
pub unsafe fn new(gpu: &'static Gpu, texels: Texels, texel: Texel, sampling: Sampling) -> Result<Owned> {
    // SAFETY: zero is a valid value of every field of both, and is what the driver wants in the unused ones.
    let (mut res, blank): (CUDA_RESOURCE_DESC_st__bindgen_ty_1, CUDA_TEXTURE_DESC) =
        unsafe { std::mem::zeroed() };
    let (format, channels) = (format(texel), texel.channels as u32);
    let kind = match texels {
        Texels::Linear { address, width } => {
            (res.linear.devPtr, res.linear.format, res.linear.numChannels) = (address, format, channels);
            res.linear.sizeInBytes = (width * texel.bytes()) as usize;
            CUresourcetype::CU_RESOURCE_TYPE_LINEAR
        }
        Texels::Pitched { address, width, height, pitch_bytes } => {
            (res.pitch2D.devPtr, res.pitch2D.format, res.pitch2D.numChannels) = (address, format, channels);
            [res.pitch2D.width, res.pitch2D.height, res.pitch2D.pitchInBytes] =
                [width, height, pitch_bytes].map(|n| n as usize);
            CUresourcetype::CU_RESOURCE_TYPE_PITCH2D
        }
        Texels::Array(array) => {
            res.array.hArray = array as CUarray;
            CUresourcetype::CU_RESOURCE_TYPE_ARRAY
        }
    };
    let resource = CUDA_RESOURCE_DESC { resType: kind, res, flags: 0 };
    let as_integer = !sampling.normalized_values && !texel.dtype.is_float();
    let description = CUDA_TEXTURE_DESC {
        addressMode: sampling.address_modes.map(|mode| match mode {
            AddressMode::Clamp => CUaddress_mode::CU_TR_ADDRESS_MODE_CLAMP,
            AddressMode::Border => CUaddress_mode::CU_TR_ADDRESS_MODE_BORDER,
            AddressMode::Wrap => CUaddress_mode::CU_TR_ADDRESS_MODE_WRAP,
            AddressMode::Mirror => CUaddress_mode::CU_TR_ADDRESS_MODE_MIRROR,
        }),
        filterMode: if sampling.linear {
            CUfilter_mode::CU_TR_FILTER_MODE_LINEAR
        } else {
            CUfilter_mode::CU_TR_FILTER_MODE_POINT
        },
        flags: u32::from(as_integer) * CU_TRSF_READ_AS_INTEGER
            + u32::from(sampling.normalized_coordinates) * CU_TRSF_NORMALIZED_COORDINATES,
        ..blank
    };
    let mut raw = 0;
    // SAFETY: the caller's promise; the call writes only the local.
    unsafe {
        gpu.driver().cuTexObjectCreate(&raw mut raw, &raw const resource, &raw const description, null())
    }?;
    // SAFETY: `Owned` passes the texture that it was made with.
    Ok(Owned { gpu, raw, destroy: |driver, raw| unsafe { driver.cuTexObjectDestroy(raw) } })
}

/// Copies all of a CUDA array from packed memory, or to it. The first extent is in bytes.
///
/// # Safety
/// The array must be live and of these extents, and the memory must be as large.
pub unsafe fn copy(
    driver: &Driver,
    stream: CUstream,
    array: u64,
    address: u64,
    extents: [u64; 3],
    into_array: bool,
) -> Result<()> {
    let [width, height, depth] = extents.map(|extent| extent as usize);
    let (opaque, packed) = (CUmemorytype::CU_MEMORYTYPE_ARRAY, CUmemorytype::CU_MEMORYTYPE_UNIFIED);
    // The driver ignores the fields of whichever kind of memory a side is not.
    let copy = CUDA_MEMCPY3D {
        srcMemoryType: if into_array { packed } else { opaque },
        dstMemoryType: if into_array { opaque } else { packed },
        srcArray: array as CUarray,
        dstArray: array as CUarray,
        srcDevice: address,
        dstDevice: address,
        srcPitch: width,
        dstPitch: width,
        srcHeight: height,
        dstHeight: height,
        WidthInBytes: width,
        Height: height,
        Depth: depth,
        srcXInBytes: 0,
        srcY: 0,
        srcZ: 0,
        srcLOD: 0,
        dstXInBytes: 0,
        dstY: 0,
        dstZ: 0,
        dstLOD: 0,
        srcHost: null(),
        dstHost: null_mut(),
        reserved0: null_mut(),
        reserved1: null_mut(),
    };
    // SAFETY: the caller's promise.
    Ok(unsafe { driver.cuMemcpy3DAsync_v2(&raw const copy, stream) }?)
}
