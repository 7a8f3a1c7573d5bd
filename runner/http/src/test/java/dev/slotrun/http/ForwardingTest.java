package dev.slotrun.http;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.Socket;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.Channels;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.file.Path;
import java.security.KeyStore;
import java.time.Duration;
import java.util.Set;
import java.util.concurrent.atomic.AtomicReference;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Plays both the client and the listener behind a gateway, byte by byte. */
@Timeout(60)
class ForwardingTest {
    private static final String OK = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";
    private static final String UPGRADE = "Connection: Upgrade\r\nUpgrade: chat\r\n\r\n";

    private static ServerSocketChannel listener;
    private static WebServer gateway;
    private static volatile Dialled latest;

    private Peer client;
    private SocketChannel accepted;

    private record Dialled(SocketChannel channel, AtomicReference<Runnable> action) implements Upstream {
        @Override
        public void beforeClose(Runnable first) {
            action.set(first);
        }

        @Override
        public void close() {
            try (channel) {
                action.getAndSet(() -> {}).run();
            } catch (IOException error) {
                throw new AssertionError(error);
            }
        }
    }

    private record Peer(InputStream in, OutputStream out) implements AutoCloseable {
        void send(String text) throws IOException {
            out.write(text.getBytes(ISO_8859_1));
        }

        /** Up to the mark, or the end of the connection. */
        String readTo(String mark) throws IOException {
            StringBuilder read = new StringBuilder();
            for (int next; !read.toString().endsWith(mark) && (next = in.read()) >= 0; ) {
                read.append((char) next);
            }
            return read.toString();
        }

        String readHead() throws IOException {
            return readTo("\r\n\r\n");
        }

        @Override
        public void close() throws IOException {
            in.close();
        }
    }

    @BeforeAll
    static void start(@TempDir Path folder) throws Exception {
        var address = UnixDomainSocketAddress.of(folder.resolve("listener"));
        listener = ServerSocketChannel.open(StandardProtocolFamily.UNIX).bind(address);
        KeyStore none = KeyStore.getInstance("JKS");
        none.load(null, null);
        gateway = WebServer.bindGateway("127.0.0.1", 0, "--port", none);
        gateway.start(exchange -> {
            exchange.awaitBodyOnRefusal(Duration.ZERO, Duration.ZERO);
            latest = new Dialled(SocketChannel.open(address), new AtomicReference<>(() -> {}));
            exchange.forward(latest, "the listener", "", Set.of("X-Secret"));
        });
    }

    @AfterAll
    static void stop() throws IOException {
        gateway.close();
        listener.close();
    }

    @BeforeEach
    void connect() throws IOException {
        Socket socket = new Socket(InetAddress.getLoopbackAddress(), gateway.port());
        socket.setSoTimeout(30_000);
        client = new Peer(socket.getInputStream(), socket.getOutputStream());
    }

    @AfterEach
    void everyUpstreamIsClosedInTheEnd() throws IOException {
        client.close();
        await().pollInterval(Duration.ofMillis(5)).until(() -> !latest.channel().isOpen());
    }

    @ParameterizedTest
    @ValueSource(strings = {"/", "/a%2Fb//c?d=%20&e", "//a/b", "//a:b/c", "/a|b[0]?c={d}^%zz", "/a/../b;c=d?"})
    void theTargetArrivesAsItWasSent(String target) throws IOException {
        try (Peer inner = ask("GET " + target, "\r\n")) {
            assertThat(inner.readHead()).startsWith("GET " + target + " HTTP/1.1\r\n");
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"/é?q=é日本😀", "/?q=%ff%e9"})
    void aTargetKeepsItsBytes(String text) throws IOException {
        theTargetArrivesAsItWasSent(new String(text.getBytes(UTF_8), ISO_8859_1));
    }

    @Test
    void headersPassButForOursAndThoseOfOneHop() throws IOException {
        String lies = "X-Forwarded-Host: lie\r\nConnection: X-Forwarded-Proto\r\n";
        try (Peer inner = ask("GET /", lies + "x-secret: s\r\nKeep-Alive: 5\r\nCookie: a\r\n\r\n")) {
            assertThat(inner.readHead().strip().lines().skip(1))
                    .containsExactlyInAnyOrder(
                            "Host: app.test",
                            "Cookie: a",
                            "X-Forwarded-Host: app.test",
                            "X-Forwarded-Proto: http",
                            "Connection: close");
            inner.send("HTTP/1.1 302 Found\r\nLocation: /b\r\nSet-Cookie: a\r\nSet-Cookie: b\r\nConnection: close\r\n"
                    + "Content-Encoding: gzip\r\nContent-Length: 2\r\n\r\nok");
            assertThat(client.readTo("\nok").lines())
                    .containsExactly(
                            "HTTP/1.1 302 Found",
                            "Location: /b",
                            "Set-Cookie: a",
                            "Set-Cookie: b",
                            "Content-Encoding: gzip",
                            "Content-Length: 2",
                            "",
                            "ok");
        }
    }

    @Test
    void largeHeadersPassBothWays() throws IOException {
        String large = "X-Large: " + "x".repeat(30_000) + "\r\n";
        try (Peer inner = ask("GET /", large + "\r\n")) {
            assertThat(inner.readHead()).contains(large);
            inner.send("HTTP/1.1 204 No Content\r\n" + large + "\r\n");
            assertThat(client.readHead()).contains(large);
        }
    }

    @Test
    void oneConnectionServesRequestAfterRequest() throws IOException {
        for (int round = 0; round < 100; round++) {
            boolean head = round % 2 == 0;
            try (Peer inner = ask(head ? "HEAD /" : "POST /", head ? "\r\n" : "Content-Length: 1\r\n\r\n!")) {
                inner.readTo(head ? "\r\n\r\n" : "!");
                inner.send("HTTP/1.1 100 Continue\r\n\r\n".repeat(round % 3) + (head ? OK.replace("ok", "") : OK));
                assertThat(client.readTo(head ? "\r\n\r\n" : "\nok")).startsWith("HTTP/1.1 200");
            }
        }
    }

    @Test
    void aBodyIsAskedForThoughTheListenerNeverAsks() throws IOException {
        try (Peer inner = ask("POST /", "Expect: 100-continue\r\nContent-Length: 1\r\n\r\n")) {
            assertThat(client.readHead()).startsWith("HTTP/1.1 100");
            client.send("!");
            assertThat(inner.readTo("!")).endsWith("\r\n\r\n!").doesNotContain("Expect", "Content-Type");
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aReplyThatComesBeforeTheBodyEndsArrives(boolean stopsReading) throws IOException {
        try (Peer inner = ask("POST /", "Content-Length: 1000000\r\n\r\n!")) {
            inner.readTo("!");
            if (stopsReading) {
                accepted.shutdownInput();
                client.send("x".repeat(10_000));
            }
            inner.send(OK);
            assertThat(client.readTo("\nok")).startsWith("HTTP/1.1 200").endsWith("ok");
            await().until(() -> !latest.channel().isOpen());
        }
    }

    @Test
    void aStreamSendsItsHeadersAtOnceAndHearsItsClientLeave() throws IOException {
        try (Peer inner = ask("GET /", "\r\n")) {
            inner.readHead();
            inner.send("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n");
            assertThat(client.readHead()).startsWith("HTTP/1.1 200");
            client.close();
            assertThat(inner.readHead()).isEmpty();
        }
    }

    @Test
    void aReplyThatIsCutDoesNotLookWhole() throws IOException {
        try (Peer inner = ask("GET /", "\r\n")) {
            inner.readHead();
            inner.send("HTTP/1.0 200 OK\r\n\r\nhalf");
            client.readTo("half");
            latest.close();
            assertThat(client.readHead()).doesNotContain("0");
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "nonsense\r\n\r\n", "HTTP/1.1 200 OK\r\nX-Its-Own: a", "HTTP/1.1 101 OK\r\n" + UPGRADE})
    void aListenerThatDoesNotAnswerIsA502(String reply) throws IOException {
        try (Peer inner = ask("GET /", "\r\n")) {
            inner.readHead();
            inner.send(reply);
        }
        assertThat(client.readHead()).startsWith("HTTP/1.1 502").doesNotContain("X-Its-Own");
        assertThat(client.readTo("\n"))
                .startsWith(reply.endsWith("\n") ? "the listener did not" : "the listener closed");
    }

    @Test
    void anUpstreamThatIsClosedMidBodyIsA502() throws IOException {
        try (Peer inner = ask("POST /", "Content-Length: 2\r\n\r\n!")) {
            inner.readTo("!");
            latest.close();
            assertThat(client.readHead()).startsWith("HTTP/1.1 502");
        }
    }

    @Test
    void anUpgradeBecomesATunnel() throws IOException {
        try (Peer inner = ask("GET /", UPGRADE + "early!")) {
            assertThat(inner.readHead()).contains("Connection: Upgrade\r\n", "Upgrade: chat\r\n");
            inner.send("HTTP/1.1 101 OK\r\n" + UPGRADE + "hello!");
            assertThat(client.readHead()).startsWith("HTTP/1.1 101").contains("Upgrade: chat\r\n");
            assertThat(client.readTo("!")).isEqualTo("hello!");
            client.send("late?");
            assertThat(inner.readTo("?")).isEqualTo("early!late?");
            latest.close();
            assertThat(client.readHead()).isEmpty();
        }
    }

    @Test
    void anUpgradeThatIsDeclinedIsAnOrdinaryReply() throws IOException {
        try (Peer inner = ask("GET /", UPGRADE)) {
            inner.readHead();
            inner.send(OK);
            assertThat(client.readTo("\nok")).startsWith("HTTP/1.1 200");
            assertThat(inner.readHead()).isEmpty();
        }
    }

    /** Sends a request, and returns the listener's end of it. */
    private Peer ask(String route, String rest) throws IOException {
        client.send(route + " HTTP/1.1\r\nHost: app.test\r\n" + rest);
        accepted = listener.accept();
        return new Peer(Channels.newInputStream(accepted), Channels.newOutputStream(accepted));
    }
}
