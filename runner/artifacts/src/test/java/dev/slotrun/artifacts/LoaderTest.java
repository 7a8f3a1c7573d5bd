package dev.slotrun.artifacts;

import static dev.slotrun.artifacts.Trees.refusal;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpHandler;
import com.sun.net.httpserver.HttpServer;
import dev.slotrun.artifacts.ArtifactException.Reason;
import dev.slotrun.artifacts.LoadReport.Reset;
import dev.slotrun.base.Parallel;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What agentenv's own server never does. The black-box tests use that one. */
class LoaderTest extends StoreFixture {
    private static final String CARD = "/.well-known/agent-env.json";
    private static final String DONE = "{'result':{}}";
    private static final String UNIVERSE = "type = 'environment_universe'";

    private final List<String> posted = new CopyOnWriteArrayList<>();
    private final Map<String, HttpHandler> handlers = new ConcurrentHashMap<>();
    private final ExecutorService threads = Executors.newVirtualThreadPerTaskExecutor();
    private HttpServer server;
    private String url;
    private Path data;

    @BeforeEach
    void serve() throws IOException {
        server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
        server.setExecutor(threads);
        server.createContext("/", exchange -> {
            try (exchange) {
                String path = exchange.getRequestURI().getPath();
                if (exchange.getRequestMethod().equals("POST")) {
                    posted.add(path + " " + new String(exchange.getRequestBody().readAllBytes(), UTF_8));
                }
                handlers.getOrDefault(path, answering(404, "")).handle(exchange);
            }
        });
        server.start();
        url = "http://127.0.0.1:" + server.getAddress().getPort();
        data = Files.createDirectory(temp.resolve("data"));
        handlers.put(CARD, answering(200, "{'name':'mail'}"));
        handlers.put("/agentenv", answering(200, DONE));
        put("mail", "seed.json", "{}");
    }

    @AfterEach
    void stop() {
        server.stop(0);
        threads.shutdownNow();
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            200 | {'error':{'code':-32000,'message':'no','data':{'code':'reset_failed'}}} | reset_failed | no
            200 | {'error':{'code':-32602,'message':'bad','data':{'detail':'parts'}}}     | -32602       | bad: parts
            200 | {'error':{'code':1,'message':'at /a?expires=1&signature=0fa3 b'}}       | 1            | signature=... b
            200 | {'error':'text','result':{}} | bad_reply | text
            200 | {}                           | bad_reply | neither a result nor an error
            200 | <html>                       | bad_reply | not a JSON object
            401 | who                          | http_401  | ``
            503 | busy                         | http_503  | busy
            307 | ``                           | http_307  | not followed
            """)
    void aFailedResetIsNamedAndNothingFollowsIt(int status, String body, String code, String message) {
        handlers.put("/agentenv", answering(status, body));

        LoadReport.Failure failure = load("mail").failed().getFirst();

        assertThat(List.of(failure.method(), failure.code(), failure.reset()))
                .containsExactly("data/reset", code, Reset.UNKNOWN);
        assertThat(failure.message()).contains(message);
        assertThat(posted).hasSize(1);
    }

    @Test
    void aReplyIsBoundedInSizeAndTimeAndCannotDriveATerminal() {
        handlers.put(
                "/agentenv", answering(200, "{'error':{'code':1,'message':'\\u001b[2J\\n" + "x".repeat(9000) + "'}}"));
        assertThat(load("mail").failed().getFirst().describe())
                .hasSizeLessThan(2200)
                .doesNotContain("\033", "\n");

        handlers.put("/agentenv", exchange -> sendForEver(exchange, 1 << 16, 0));
        assertThat(load("mail").failed().getFirst().message()).contains("larger than the limit");

        handlers.put("/agentenv", exchange -> sendForEver(exchange, 1, 20));
        LoadReport slow = loader(null).load(get("mail"), Servers.at(url), Duration.ofMillis(200), Progress.NONE);
        assertThat(slow.failed().getFirst().code()).isEqualTo("timeout");
    }

    @Test
    void aDroppedCallIsNotSentAgain() {
        handlers.put("/agentenv", _ -> {});

        assertThat(load("mail").failed().getFirst().code()).isEqualTo("unreachable");
        assertThat(posted).hasSize(1);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            {'name':'chat'}                                              | no environment 'mail', only ['chat']
            {'name':'mail','children_environments':[]}                   | no environment 'mail'
            {'name':'mail','capabilities':{'operations':['data/reset']}} | does not offer data/add
            {'name':'mail','url':'@127.0.0.1:1/'}                        | is no path
            {'name':'mail','url':'http://127.0.0.1:1/agentenv'}          | is no path
            {'name':'mail','url':'/a b\\r\\nHost: c'}                    | is no path
            """)
    void aCardThatDoesNotFitRefusesTheLoad(String card, String problem) {
        handlers.put(CARD, answering(200, card));

        refusal(Reason.INVALID, () -> load("mail")).contains(problem);
        assertThat(posted).isEmpty();
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "",
                "mail",
                "ftp://a",
                "http://",
                "http://u:secret@a",
                "http://a/?b",
                "http://a#b",
                "http://a:65536",
                "http://a/%"
            })
    void onlyABaseUrlNamesAServer(String text) {
        refusal(Reason.INVALID, () -> Servers.at(text)).doesNotContain("secret");
    }

    @Test
    void anAddressIsTheHostAsWrittenWithItsPort() {
        var servers = Servers.byName(Map.of("a", "https://Mail_1/x/", "b", "http://[::1]"));

        assertThat(servers.addresses()).map(Object::toString).containsExactlyInAnyOrder("mail_1:443", "[::1]:80");
    }

    @Test
    void aGatewaysChildrenLoadAtOnceAndOneFailureStopsNoOther() throws IOException {
        put("o", "artifact.toml", UNIVERSE, "chat/seed.json", "c", "crm/a", "1", "crm/b", "2", "mail/seed.json", "m");
        handlers.put(CARD, answering(200, """
                {'name':'gate','children_environments':[{'name':'mail','url':'/m'},{'name':'chat','url':'/c'},{'name':'crm','url':'/r'}]}"""));
        CountDownLatch both = new CountDownLatch(2);
        HttpHandler meeting = exchange -> {
            both.countDown();
            answering(await(both, 20_000) ? 200 : 500, DONE).handle(exchange);
        };
        handlers.putAll(Map.of("/m", meeting, "/c", meeting, "/r", answering(500, "")));

        LoadReport report = load("o");

        assertThat(report.loaded()).map(LoadReport.Loaded::environment).containsExactly("chat", "mail");
        assertThat(report.failed()).map(LoadReport.Failure::environment).containsExactly("crm");
        assertThat(Trees.read(data)).isEqualTo(Map.of("chat/seed.json", "c", "mail/seed.json", "m"));
        assertThat(posted).anyMatch(call -> call.startsWith("/m ") && call.contains("file:///data/mail/seed.json"));
    }

    @Test
    void nothingIsResetUnlessEveryEnvironmentHasAServiceOfItsOwn() throws IOException {
        put("o", "artifact.toml", UNIVERSE, "chat/a", "1", "mail/b", "2");
        put("f", "artifact.toml", "type = 'file_artifact_universe'", "a", "1");
        handlers.put("/down" + CARD, answering(502, ""));

        refusal(Reason.INVALID, () -> load("f")).contains("seeds no environment");
        refusal(Reason.INVALID, () -> load("o", Map.of("mail", url, "chat", url.replace("http", "HTTP") + "/")))
                .contains("reset each other");
        refusal(Reason.INVALID, () -> load("o", Map.of("mail", url, "cat", url)))
                .contains("'chat' has no server", "no environment 'cat'");
        refusal(Reason.INVALID, () -> load("o", Map.of("mail", url, "chat", url + "/none")))
                .contains("has no card");
        LoadReport report = load("o", Map.of("mail", url, "chat", url + "/down"));

        assertThat(report.loaded()).isEmpty();
        assertThat(report.failed())
                .map(LoadReport.Failure::describe)
                .singleElement()
                .asString()
                .contains("chat at", "card failed (http_502)", "it was not reset");
        assertThat(posted).isEmpty();
    }

    @Test
    void lostContentIsFoundBeforeTheReset() throws IOException {
        Files.delete(Trees.blob(state, "ann", "{}"));
        var downloads =
                ArtifactStore.inStateFolder(state, ArtifactLimits.DEFAULT).temporaryDownloads();
        Loader signing = new Loader(Delivery.fromSite(downloads, _ -> Servers.Url.parse(url)));

        refusal(Reason.DAMAGED, () -> load("mail")).contains("missing");
        refusal(Reason.DAMAGED, () -> signing.load(get("mail"), Servers.at(url), null, Progress.NONE))
                .contains("missing");
        assertThat(posted).isEmpty();
        assertThat(data).isEmptyDirectory();
    }

    @Test
    void aLinkThatTheServerLeftInItsFolderIsReplacedAndNotFollowed() throws IOException {
        Path outside = Files.writeString(temp.resolve("outside"), "mine");
        Files.createSymbolicLink(data.resolve("seed.json"), outside);

        assertThat(load("mail").failed()).isEmpty();
        assertThat(outside).hasContent("mine");
        assertThat(data.resolve("seed.json")).hasContent("{}");
        assertThat(Files.getPosixFilePermissions(data.resolve("seed.json")))
                .isEqualTo(PosixFilePermissions.fromString("rw-r--r--"));
    }

    @Test
    void twoLoadsIntoOneServiceTakeTurns() {
        CountDownLatch secondReset = new CountDownLatch(2);
        handlers.put("/agentenv", exchange -> {
            secondReset.countDown();
            await(secondReset, 300);
            answering(200, DONE).handle(exchange);
        });
        Loader shared = loader(null);

        Parallel.map(List.of(1, 2), _ -> shared.load(get("mail"), Servers.at(url), null, Progress.NONE));

        assertThat(posted).map(call -> call.contains("data/reset")).containsExactly(true, false, true, false);
    }

    @Test
    void aLegacyWebsiteIsResetThenFilledAndExportsItsState() throws IOException {
        handlers.remove(CARD);
        handlers.putAll(Map.of("/api/reset", answering(200, "{}"), "/api/add", answering(200, "{}")));
        handlers.put("/export-state", answering(200, "{'a':[{'n':0.10000000000000000001}]}"));

        Validation result =
                loader(Loader.Legacy.WEBSITE).validate(get("mail"), Servers.at(url), null, null, Progress.NONE);

        assertThat(posted)
                .containsExactly(
                        "/api/reset ", "/api/add {\"file_path\":\"/data/seed.json\"}",
                        "/api/reset ", "/api/add {\"file_path\":\"/data/export1-mail.json\"}");
        assertThat(data.resolve("export1-mail.json")).hasContent("{\"a\":[{\"n\":0.10000000000000000001}]}");
        assertThat(result.issues().get("mail"))
                .map(Validation.Issue::type)
                .containsExactly(Validation.Type.COUNT_MISMATCH);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            {'result':{'parts':[]}}                              | {}
            {'result':{'parts':[{'kind':'data','data':{'a':1}}]}} | {"a":1}
            {'result':{'parts':[{'kind':'file'}]}}               | {"beside":[]}
            """)
    void anExportIsTheFirstPartOrElseTheChildsOwnRoute(String reply, String export) {
        handlers.put(CARD, answering(200, "{'children_environments':[{'name':'mail','url':'/svc/mail/agentenv'}]}"));
        handlers.put("/svc/mail/agentenv", answering(200, reply));
        handlers.put("/svc/mail/export-state", answering(200, "{'beside':[]}"));

        loader(null).validate(get("mail"), Servers.at(url), null, temp.resolve("bundle"), Progress.NONE);

        assertThat(temp.resolve("bundle/export_2/mail.json")).hasContent(export);
        assertThat(temp.resolve("bundle/judge.md")).content().contains("service_preserved__mail");
    }

    @Test
    void aRoundTripThatFailsIsNotCompatibleAndAUsedBundleFolderStopsItFirst() {
        handlers.put(
                "/agentenv",
                exchange -> answering(
                                200,
                                posted.getLast().contains("data/get")
                                        ? "{'error':{'message':'no','data':{'code':'get_failed'}}}"
                                        : DONE)
                        .handle(exchange));

        refusal(Reason.INVALID, () -> loader(null).validate(get("mail"), Servers.at(url), null, temp, Progress.NONE))
                .contains("not an empty folder");
        assertThat(posted).isEmpty();
        Validation result = loader(null).validate(get("mail"), Servers.at(url), null, null, Progress.NONE);

        assertThat(result.isCompatible()).isFalse();
        assertThat(result.failed()).map(LoadReport.Failure::code).containsExactly("get_failed");
        assertThat(posted).hasSize(3);
    }

    private Loader loader(Loader.@Nullable Legacy legacy) {
        return new Loader(Delivery.inFolder(data, "/data/", legacy));
    }

    private LoadReport load(String ref) {
        return loader(null).load(get(ref), Servers.at(url), null, Progress.NONE);
    }

    private LoadReport load(String ref, Map<String, String> urls) {
        return loader(null).load(get(ref), Servers.byName(urls), null, Progress.NONE);
    }

    private static HttpHandler answering(int status, String json) {
        return exchange -> {
            byte[] body = json.replace('\'', '"').getBytes(UTF_8);
            exchange.getResponseHeaders().add("Location", "/elsewhere");
            exchange.sendResponseHeaders(status, body.length == 0 ? -1 : body.length);
            exchange.getResponseBody().write(body);
        };
    }

    private static void sendForEver(HttpExchange exchange, int bytes, int pauseMillis) throws IOException {
        exchange.sendResponseHeaders(200, 0);
        while (!await(new CountDownLatch(1), pauseMillis)) {
            exchange.getResponseBody().write(new byte[bytes]);
            exchange.getResponseBody().flush();
        }
    }

    private static boolean await(CountDownLatch latch, int millis) throws InterruptedIOException {
        try {
            return latch.await(millis, TimeUnit.MILLISECONDS);
        } catch (InterruptedException _) {
            throw new InterruptedIOException();
        }
    }
}
