package dev.slotrun.graalpy.internal.files;

import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.channels.SeekableByteChannel;

/** Open files that are not on disk. */
final class Channels {
    private Channels() {}

    /** Reads as empty, and passes on what is written: {@code /dev/null}, {@code /dev/stderr}, or an open folder. */
    record Device(OutputStream out) implements SeekableByteChannel {
        @Override
        public int read(ByteBuffer buffer) {
            return -1;
        }

        @Override
        public int write(ByteBuffer buffer) throws IOException {
            byte[] bytes = new byte[buffer.remaining()];
            buffer.get(bytes);
            out.write(bytes);
            return bytes.length;
        }

        @Override
        public long position() {
            return 0;
        }

        @Override
        public SeekableByteChannel position(long ignored) {
            return this;
        }

        @Override
        public long size() {
            return 0;
        }

        @Override
        public SeekableByteChannel truncate(long ignored) {
            return this;
        }

        @Override
        public boolean isOpen() {
            return true;
        }

        @Override
        public void close() {}
    }

    /** A file in memory. It words a full file system as a disk would. */
    record InMemory(SeekableByteChannel file, Runnable onFull) implements SeekableByteChannel {
        @Override
        public int read(ByteBuffer buffer) throws IOException {
            return file.read(buffer);
        }

        @Override
        public int write(ByteBuffer buffer) throws IOException {
            try {
                return file.write(buffer);
            } catch (IOException error) {
                if (!"out of disk space".equals(error.getMessage())) {
                    throw error;
                }
                onFull.run();
                throw new IOException("No space left on device", error);
            }
        }

        @Override
        public long position() throws IOException {
            return file.position();
        }

        @Override
        public SeekableByteChannel position(long position) throws IOException {
            file.position(position);
            return this;
        }

        @Override
        public long size() throws IOException {
            return file.size();
        }

        @Override
        public SeekableByteChannel truncate(long size) throws IOException {
            file.truncate(size);
            return this;
        }

        @Override
        public boolean isOpen() {
            return file.isOpen();
        }

        @Override
        public void close() throws IOException {
            file.close();
        }
    }
}
