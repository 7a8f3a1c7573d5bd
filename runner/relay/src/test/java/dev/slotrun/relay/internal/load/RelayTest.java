package dev.slotrun.relay.internal.load;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import com.sun.net.httpserver.HttpServer;
import dev.slotrun.Cancellation;
import dev.slotrun.Json;
import dev.slotrun.relay.BuilderGuidance;
import dev.slotrun.relay.InvalidRelayException;
import dev.slotrun.relay.Problem;
import dev.slotrun.relay.RelayException;
import dev.slotrun.relay.Starter;
import dev.slotrun.relay.engine.Flow;
import dev.slotrun.relay.internal.plan.Node;
import dev.slotrun.relay.spi.Relay;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Each test edits the Relay that {@code relay init} writes. */
class RelayTest {
    private static final String PLAN = "planning/plan.json";

    @TempDir
    Path folder;

    @BeforeEach
    void writeStarter() {
        Starter.write(folder);
    }

    private void edit(String file, String from, String to) throws IOException {
        String text = Files.readString(folder.resolve(file));
        int at = text.indexOf(from);
        assertThat(at).as(from).isNotNegative();
        Files.writeString(folder.resolve(file), text.substring(0, at) + to + text.substring(at + from.length()));
    }

    private void addToFirstNode(String fields) throws IOException {
        edit(PLAN, "\"title\": \"Total\",", "\"title\": \"Total\", " + fields + ",");
    }

    private List<String> problems() {
        return catchThrowableOfType(InvalidRelayException.class, () -> Relay.load(folder)).problems().stream()
                .map(Problem::toString)
                .toList();
    }

    @Test
    void theNextNodeFollowsFromTheRoutesTakenEvenInACopyOfTheFlow() {
        Flow flow = Json.of(Relay.load(folder).plan().flow()).as(Flow.class);
        assertThat(flow.next(Map.of())).contains("total");
        assertThat(flow.next(Map.of("total", ""))).contains("by-size");
        assertThat(flow.next(Map.of("total", "", "by-size", "large"))).contains("discount");
        assertThat(flow.next(Map.of("total", "", "by-size", "small"))).contains("invoice");
        assertThat(flow.next(Map.of("total", "", "by-size", "small", "invoice", "")))
                .isEmpty();
    }

    @Test
    void aBomAndCrlfChangeNothing() throws IOException {
        Relay clean = Relay.load(folder);
        for (String name : List.of(PLAN, "workflow.json", "variables/variables.json")) {
            Path file = folder.resolve(name);
            Files.writeString(file, "\uFEFF" + Files.readString(file).replace("\n", "\r\n"));
        }
        assertThat(Relay.load(folder)).isEqualTo(clean);
    }

    @Test
    void aFileThatIsCutAnywhereEndsTooEarly() throws IOException {
        String whole = "{\"id\": \"a\\n\", \"b\": [1, {}]}";
        for (int length = 1; length < whole.length(); length++) {
            Files.writeString(folder.resolve("workflow.json"), whole.substring(0, length));
            assertThat(problems()).singleElement().asString().contains("the file ends too early");
        }
    }

    @Test
    void unknownFieldsAreIgnoredButChangeTheFingerprint() throws IOException {
        String before = Relay.load(folder).plan().fingerprint();
        addToFirstNode("\"colour\": [1]");
        assertThat(Relay.load(folder).plan().fingerprint()).isNotEqualTo(before);
    }

    @Test
    void everySlipOfEveryFileIsReportedAtOnceWithWhatElseIsWrong() throws IOException {
        edit(PLAN, "\"title\": \"Total\",", "\"title\": 'Total', // a note");
        edit(PLAN, "\"script_only\": true,", "\"script_only\": True");
        edit(PLAN, "\"next_step_id\": \"by-size\"", "\"next_step_id\": \"by-sise\",");
        edit("workflow.json", "\"kind\": \"relay\"", "\"kind\": “relay”");
        edit("variables/variables.json", "\"100\"", "100");
        assertThat(problems())
                .containsExactly(
                        "planning/plan.json:6:16: these are not JSON's quotes; use straight double quotes",
                        "planning/plan.json:6:25: JSON has no comments; remove it",
                        "planning/plan.json:8:22: True is Python's spelling; write true",
                        "planning/plan.json:8:26: a comma is missing; add it",
                        "planning/plan.json:10:23: $.steps[0].next_step_id: there is no node 'by-sise';"
                                + " use one of: total, by-size, discount, invoice",
                        "planning/plan.json:10:32: a comma stands before '}'; remove the comma",
                        "variables/variables.json:8:40: $.variables[1].value: it must be a string; put it in double quotes",
                        "workflow.json:4:11: these are not JSON's quotes; use straight double quotes");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            "next_step_id": "by-size"   | "next_step_id": "total"        | this closes a cycle: total -> total
            "next_step_id": "discount"  | "next_step_id": "invoice"      | node 'discount' cannot be reached
            "next_step_id": "discount"  | "next_step_id": "end"          | this path ends at 'by-size', before the output
            "next_step_id": "end"       | "next_step_id": "discount"     | the output node 'invoice' must come last
            "id": "discount"            | "id": "total"                  | the id 'total' is used twice
            "id": "discount"            | "id": "../discount"            | '../discount' cannot be an id
            "id": "discount"            | "id": "rebate"                 | has no script; create code/rebate/main.py
            "type": "regular"           | "type": "script"               | there is no node type 'script'
            "script_only": true         | "script_only": false           | set "script_only": true
            "true": "large"             | "true": "big"                  | there is no route 'big'; use one of: large, small
            "route_id": "small"         | "route_id": "large"            | the route id 'large' is used twice
            steps.total.output          | steps.totl.output              | there is no node 'totl'; use one of: total
            steps.total.output          | steps.invoice.output           | 'invoice' cannot have run before it
            steps.total.output          | total                          | in node 'by-size', {{total.large}} is not a reference
            "steps": [                  | "orphan_steps": [{}], "steps": [ | a Relay has no orphan steps
            Add up the prices           | C:\\prices                     | 7:25: this backslash starts no escape
            prices",                    | prices,                        | 7:41: a string holds a line break
            Add up the prices           | C:\\users                      | 7:25: this backslash starts no escape
            "title": "Total"            | "title" "Total"                | was expecting a colon
            "title": "Total"            | "title": Total                 | 6:16: Unrecognized token 'Total'
            "title": "Total"            | title: "Total"                 | keys and text take double quotes
            """)
    void aMistakeInThePlanIsNamed(String from, String to, String message) throws IOException {
        edit(PLAN, from, to);
        assertThat(problems())
                .anySatisfy(problem -> assertThat(problem).startsWith(PLAN).contains(message));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            "artifacts": ["mail"]                    | artifacts has the wrong shape
            "collect_artifact": {}                   | collect_artifact has the wrong shape
            "title": "Again"                         | 'title' is given twice
            "retry": 3                               | $.steps[0].retry: it must be an object
            "retry": {"attempts": 3}                 | there is no retry setting 'attempts'
            "retry": {"max_attempts": 0}             | 0 is out of range; use 1 to 1000
            "timeout_seconds": "5"                   | it must be a number
            "limits": {"memory": 64}                 | there is no limit 'memory'
            "limits": {"memory_mb": 1}               | 1 is out of range
            "deny_netwrok": true                     | write "deny_network": true
            "denyNetwork": true                      | write "deny_network": true
            "limit": {"memory_mb": 64}               | write "limits"
            "memory_mb": 64                          | write "limits": {"memory_mb": ...}
            "timeout": 5                             | write "timeout_seconds"
            "blocked_paths": ["a"]                   | a node takes no blocked_paths
            "output_shema": {}                       | write "output_schema"
            "deny_network": "true"                   | it must be true or false
            "context_dependencies": ["data.csv"]     | no earlier node has that id or declares that file
            "context_dependencies": ["invoice"]      | 'invoice' cannot have run before it
            "output_schema": {"type": "text"}        | this JSON Schema cannot be used
            "output_schema": {"pattern": "("}        | this JSON Schema cannot be used
            "output_schema": {"$ref": "#/$defs/a"}   | this JSON Schema cannot be used
            """)
    void aWrongFieldIsOneProblem(String field, String message) throws IOException {
        addToFirstNode(field);
        assertThat(problems()).singleElement().asString().contains(message);
    }

    @Test
    void otherUnknownFieldsAreOnlyWarnedOf() throws IOException {
        addToFirstNode("\"empty\": []");
        assertThat(RelayReader.warnings(folder)).isEmpty();
        addToFirstNode("\"colour\": {\"timeout\": 1}, \"output_schema\": {\"properties\": {\"limit\": true}}");
        assertThat(RelayReader.warnings(folder)).singleElement().asString().contains("$.steps[0].colour");
    }

    @Test
    void anEarlierReleaseKeepsItsRules() throws IOException {
        addToFirstNode("\"timeout\": 5, \"output_schema\": {\"format\": \"date\"}");
        var first = (Node.Script)
                Relay.load(folder, Relay.Rules.FIRST).plan().nodes().getFirst();
        assertThat(first.policy().outputSchema().violations(Json.of("tomorrow"), new Cancellation(), () -> {}))
                .isEmpty();
    }

    @ParameterizedTest
    @CsvSource(delimiterString = " ~ ", textBlock = """
            ["ann"]
            "ann"
            {"type": "user", "id": "ann"}
            [{"type": "user", "id": "ann"}, {"type": "team", "id": "bob"}, {"id": "bob"}, {"type": "user"}, null]
            """)
    void anEarlierReleaseOpensWhateverItsCallersLookLike(String callers) throws IOException {
        edit("workflow.json", "\"function\": {", "\"function\": {\"allowed_callers\": " + callers + ", ");
        assertThat(problems()).isNotEmpty();
        Relay.Manifest manifest = Relay.load(folder, Relay.Rules.FIRST).manifest();
        assertThat(manifest.functionsFor("ann")).isNotEmpty();
        assertThat(manifest.functionsFor("bob")).isEmpty();
    }

    @Test
    void allowedCallersNameWhoMayCall() throws IOException {
        edit("workflow.json", "\"function\": {", "\"function\": {\"allowed_callers\": [], ");
        List<String> all = Relay.load(folder).manifest().functions();
        assertThat(Relay.load(folder).manifest().functionsFor("bob"))
                .isNotEmpty()
                .isEqualTo(all);
        edit(
                "workflow.json",
                "ers\": [",
                "ers\": [{\"type\": \"user\", \"id\": \"ann\"}, {\"type\": \"crew\", \"id\": \"bob\"}");
        assertThat(Relay.load(folder).manifest().functionsFor("ann")).isEqualTo(all);
        assertThat(Relay.load(folder).manifest().functionsFor("bob")).isEmpty();
        edit("workflow.json", "allowed_callers", "alowed_callers");
        assertThat(problems()).singleElement().asString().contains("write \"allowed_callers\"");
    }

    @Test
    void aPlanPastALimitIsRefused() throws IOException {
        Map<String, String> plans = Map.of(
                "{\"steps\": [" + "{},".repeat(1000) + "{}]}",
                "1001 nodes and tools, over the limit of 1000",
                "{\"notes\": [" + "0,".repeat(100_000) + "0]}",
                "over 100000 values",
                " ".repeat(5 << 20),
                "over the limit of 4194304");
        for (Map.Entry<String, String> plan : plans.entrySet()) {
            Files.writeString(folder.resolve(PLAN), plan.getKey());
            assertThat(problems()).singleElement().asString().contains(plan.getValue());
        }
    }

    @Test
    void theServiceReadsNoFileThroughALink(@TempDir Path elsewhere) throws IOException {
        Files.move(folder.resolve("variables"), elsewhere.resolve("variables"));
        Files.createSymbolicLink(folder.resolve("variables"), elsewhere.resolve("variables"));
        assertThat(Relay.load(folder).variables()).isNotEmpty();
        assertThat(catchThrowableOfType(
                        InvalidRelayException.class, () -> RelayReader.readInPlace(folder.toRealPath())))
                .hasMessageContaining("variables.json: cannot read it");
    }

    @Test
    void aSchemaMayNameAnOlderDraftButNothingIsFetched() throws IOException {
        addToFirstNode("\"output_schema\": {\"$schema\": \"http://json-schema.org/draft-07/schema#\"}");
        Relay.load(folder);
        AtomicInteger requests = new AtomicInteger();
        HttpServer server =
                HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0, "/", exchange -> {
                    requests.incrementAndGet();
                    exchange.close();
                });
        server.start();
        try {
            String url = "http://127.0.0.1:" + server.getAddress().getPort() + "/schema.json";
            edit(PLAN, "http://json-schema.org/draft-07/schema#", url);
            assertThat(problems()).singleElement().asString().contains("this JSON Schema cannot be used");
            edit(PLAN, "$schema", "$ref");
            assertThat(problems()).singleElement().asString().contains("only into the schema itself");
            edit(
                    PLAN,
                    url,
                    Files.writeString(folder.resolve("schema.json"), "{}")
                            .toUri()
                            .toString());
            assertThat(problems()).singleElement().asString().contains("only into the schema itself");
        } finally {
            server.stop(0);
        }
        assertThat(requests).hasValue(0);
    }

    @Test
    void toolsWhoseNamesClashAndAnUnknownProviderAreRefused() throws IOException {
        Files.writeString(folder.resolve(PLAN), """
                {"steps": [{"type": "agent", "id": "invoice", "authored_prompt": true, "next_step_id": "end",
                  "items": [{"message": "Hello"}], "predefined_routes": [
                    {"sub_agent_step": {"type": "regular", "id": "Look--up"}},
                    {"sub_agent_step": {"type": "regular", "id": "look_up"}}]}]}""");
        Files.writeString(folder.resolve("planning/step_config.json"), """
                {"steps": [{"id": "invoice", "agent_configs": {"execution_llm": {"provider": "other", "model_id": "m"}}}]}""");
        assertThat(String.join("\n", problems()))
                .contains("two tools would both be called 'look_up'", "there is no provider 'other'");
    }

    @Test
    void aFileThatIsCutShortOrNotUtf8IsNamed() throws IOException {
        Files.writeString(folder.resolve(PLAN), "{\"steps\": [\n");
        Files.writeString(folder.resolve("workflow.json"), "{\n\"id\": \"café\"}", ISO_8859_1);
        assertThat(problems())
                .containsExactly(
                        "planning/plan.json:1:12: the file ends too early; close every open '\"', '[' and '{'",
                        "workflow.json:2:11: this is not UTF-8; save the file as UTF-8");
    }

    @Test
    void noCutOrGapInThePlanGetsPastTheReaderAsAnotherError() throws IOException {
        String plan = Files.readString(folder.resolve(PLAN)).replaceAll("\\s+", " ");
        int refused = 0;
        for (int at = 0; at < plan.length(); at++) {
            for (String damaged : List.of(plan.substring(0, at), plan.substring(0, at) + plan.substring(at + 1))) {
                Files.writeString(folder.resolve(PLAN), damaged);
                try {
                    Relay.load(folder);
                } catch (InvalidRelayException invalid) {
                    assertThat(invalid.problems()).allMatch(problem -> problem.line() > 0);
                    refused++;
                }
            }
        }
        assertThat(refused).isGreaterThan(plan.length());
    }

    @Test
    void theBuilderIsToldOfTheNodesOrOfTheProblems() throws IOException {
        edit(PLAN, "Add up the prices", "Add <b> & {{input}} <%label%>");
        assertThat(BuilderGuidance.of(folder))
                .contains("- `total` (script): Total\n  - Add <b> & {{input}} <%label%>\n")
                .contains("Route `large` leads to `discount`, on `true`.")
                .contains("{{input.field}}", "{{steps.id.output.field}}")
                .doesNotContain("cannot run yet");
        Files.delete(folder.resolve("code/total/main.py"));
        assertThat(BuilderGuidance.of(folder)).contains("cannot run yet", "create code/total/main.py");
        edit("workflow.json", "\"relay\"", "\"workflow\"");
        assertThat(catchThrowableOfType(RelayException.class, () -> BuilderGuidance.of(folder)))
                .hasMessageContaining("the kind 'workflow'");
    }
}
