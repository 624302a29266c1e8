//! The parquet and arrow-ipc crates reach Zstandard only through the zstd crate, which wraps the C library. This takes
//! its place, with just the items that they call.

/// Every level compresses as the fastest does.
pub fn compression_level_range() -> std::ops::RangeInclusive<i32> {
    1..=22
}

pub mod zstd_safe {
    /// Only a hint for how much to reserve.
    pub fn compress_bound(length: usize) -> usize {
        length
    }

    /// Asked only where the file does not give the length, which a Parquet page always does.
    pub fn get_frame_content_size(_frame: &[u8]) -> std::io::Result<Option<u64>> {
        Ok(None)
    }
}

pub mod bulk {
    use std::io::{Cursor, Error, Result, Write};
    use std::marker::PhantomData;

    use ruzstd::encoding::{CompressionLevel, compress_to_vec};
    use structured_zstd::decoding::FrameDecoder;

    pub struct Compressor<'a>(PhantomData<&'a ()>);

    pub struct Decompressor<'a>(Box<FrameDecoder>, PhantomData<&'a ()>);

    impl Compressor<'_> {
        pub fn new(_level: i32) -> Result<Self> {
            Ok(Compressor(PhantomData))
        }

        pub fn compress_to_buffer(&mut self, plain: &[u8], out: &mut Cursor<&mut Vec<u8>>) -> Result<usize> {
            out.write(&compress_to_vec(plain, CompressionLevel::Fastest))
        }
    }

    impl Decompressor<'_> {
        pub fn new() -> Result<Self> {
            Ok(Decompressor(Box::new(FrameDecoder::new()), PhantomData))
        }

        /// Fails if the bytes do not fit the vector's spare capacity.
        pub fn decompress_to_buffer(&mut self, packed: &[u8], out: &mut Cursor<&mut Vec<u8>>) -> Result<usize> {
            let (before, out) = (out.get_ref().len(), out.get_mut());
            self.0.decode_all_to_vec(packed, out).map_err(Error::other)?;
            Ok(out.len() - before)
        }

        pub fn decompress(&mut self, packed: &[u8], length: usize) -> Result<Vec<u8>> {
            let mut plain = Vec::with_capacity(length);
            self.decompress_to_buffer(packed, &mut Cursor::new(&mut plain))?;
            Ok(plain)
        }
    }
}

pub mod stream {
    pub mod read {
        use structured_zstd::decoding::{FrameDecoder, StreamingDecoder};

        pub struct Decoder;

        impl Decoder {
            pub fn with_buffer(packed: &[u8]) -> std::io::Result<StreamingDecoder<&[u8], FrameDecoder>> {
                Ok(StreamingDecoder::new(packed))
            }
        }
    }
}
