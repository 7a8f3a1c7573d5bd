package dev.slotrun.e2b.internal.wire;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class LinkTest {
    @TempDir
    Path folder;

    @Test
    void aStringMayFillAFrame() throws IOException {
        int length = (64 << 20) - 2;
        assertThat(receive('"' + "x".repeat(length) + '"').asText().length()).isEqualTo(length);
    }

    @Test
    void aNumberOfThousandsOfDigitsIsNotParsed() {
        assertThatThrownBy(() -> receive("1".repeat(2000))).hasMessage("the sandbox's reply is not JSON");
    }

    @Test
    void bytesThatAreNotUtf8AreRefused() {
        assertThatThrownBy(() -> receive("\"ÿ\"")).hasMessage("the sandbox's reply is not JSON");
    }

    private JsonNode receive(String payload) throws IOException {
        var address = UnixDomainSocketAddress.of(folder.resolve("agent"));
        try (var listener =
                        ServerSocketChannel.open(StandardProtocolFamily.UNIX).bind(address);
                Link link = new Link(SocketChannel.open(address), _ -> {});
                SocketChannel agent = listener.accept()) {
            ByteBuffer frame = ByteBuffer.allocate(5 + payload.length())
                    .put((byte) 'r')
                    .putInt(payload.length())
                    .put(payload.getBytes(ISO_8859_1))
                    .flip();
            Thread.startVirtualThread(() -> {
                try {
                    while (frame.hasRemaining()) {
                        agent.write(frame);
                    }
                } catch (IOException _) {
                    // The reader fails too.
                }
            });
            return link.receiveJson();
        }
    }
}
