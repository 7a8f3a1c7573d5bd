package dev.slotrun.http;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(60)
class RefusalTest {
    @Test
    void theBodyIsAwaitedBeforeARefusalIsShaped() throws IOException {
        try (WebServer server = WebServer.bind("127.0.0.1", 0);
                Socket client = new Socket(InetAddress.getLoopbackAddress(), server.port())) {
            server.start(exchange -> {
                exchange.refuseAs((_, error) -> exchange.sendText(
                        error.status(), "unread: " + exchange.bodyStream().readAllBytes().length));
                throw new HttpError(403, "no");
            });
            client.getOutputStream().write("POST / HTTP/1.0\r\nContent-Length: 4\r\n\r\nbody".getBytes(US_ASCII));
            assertThat(new String(client.getInputStream().readAllBytes(), US_ASCII))
                    .startsWith("HTTP/1.1 403")
                    .endsWith("unread: 0");
        }
    }
}
