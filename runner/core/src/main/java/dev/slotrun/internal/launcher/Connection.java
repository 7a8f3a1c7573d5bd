package dev.slotrun.internal.launcher;

import dev.slotrun.LogListener;
import dev.slotrun.base.JsonText;
import dev.slotrun.spi.SlotRequest;
import java.io.EOFException;
import java.io.IOException;
import java.net.UnixDomainSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import java.nio.file.Path;
import java.util.Map;

/** One connection to the launcher, for one request at a time. A frame is a kind byte, a 4-byte length and a payload. */
public final class Connection implements AutoCloseable {
    private static final int HEADER_BYTES = 5;

    private final SocketChannel channel;
    private final ByteBuffer received = ByteBuffer.allocate(4096).flip();

    private Connection(SocketChannel channel) {
        this.channel = channel;
    }

    static Connection to(Path socket) throws IOException {
        return new Connection(SocketChannel.open(UnixDomainSocketAddress.of(socket)));
    }

    public Connection ask(String kind, Map<String, Object> details) {
        Map<String, Object> request = JsonText.object("version", SlotRequest.VERSION, "kind", kind);
        request.putAll(details);
        send(JsonText.write(request));
        return this;
    }

    /** A failure to send shows in {@link #receive}, after the refusal that may explain it. */
    public void send(byte[] json) {
        ByteBuffer frame = ByteBuffer.allocate(HEADER_BYTES + json.length);
        frame.put((byte) 'j').putInt(json.length).put(json).flip();
        try {
            while (frame.hasRemaining()) {
                channel.write(frame);
            }
        } catch (IOException closedByLauncher) {
            hangUp();
        }
    }

    /** Passes logs on until the next message. */
    public Message receive(LogListener logs) throws IOException {
        while (true) {
            ByteBuffer header = ByteBuffer.wrap(read(HEADER_BYTES));
            byte kind = header.get();
            byte[] payload = read(header.getInt());
            if (kind == 'j') {
                return new Message(JsonText.readObject(payload));
            }
            logs.onLog(kind == 'o' ? LogListener.Stream.STDOUT : LogListener.Stream.STDERR, payload);
        }
    }

    /** For a request whose replies the caller reads by itself, and never through {@link #receive}. */
    SocketChannel channel() {
        return channel;
    }

    /** Asks the launcher to end the command. Its last logs and its exit still arrive. */
    public void hangUp() {
        try {
            channel.shutdownOutput();
        } catch (IOException alreadyClosed) {
            // Which ends the command too.
        }
    }

    @Override
    public void close() {
        try {
            channel.close();
        } catch (IOException error) {
            // The descriptor is released all the same.
        }
    }

    private byte[] read(int count) throws IOException {
        ByteBuffer wanted = ByteBuffer.allocate(count);
        while (wanted.hasRemaining()) {
            if (received.hasRemaining()) {
                int length = Math.min(received.remaining(), wanted.remaining());
                wanted.put(received.array(), received.position(), length);
                received.position(received.position() + length);
            } else if (wanted.remaining() >= received.capacity()) {
                fill(wanted);
            } else {
                fill(received.clear());
                received.flip();
            }
        }
        return wanted.array();
    }

    private void fill(ByteBuffer buffer) throws IOException {
        if (channel.read(buffer) < 0) {
            throw new EOFException("the launcher closed the connection");
        }
    }
}
