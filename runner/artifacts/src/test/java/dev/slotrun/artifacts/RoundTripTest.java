package dev.slotrun.artifacts;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slotrun.Command;
import dev.slotrun.Outcome;
import dev.slotrun.Runner;
import dev.slotrun.artifacts.ArtifactException.Reason;
import dev.slotrun.base.Reopener;
import dev.slotrun.base.UntrustedTree;
import dev.slotrun.staging.PlainPaths;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.text.Normalizer;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Set;
import net.jqwik.api.Arbitraries;
import net.jqwik.api.Arbitrary;
import net.jqwik.api.Combinators;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.Provide;
import net.jqwik.api.Tuple;
import net.jqwik.api.lifecycle.AfterProperty;
import net.jqwik.api.lifecycle.BeforeProperty;
import net.jqwik.api.statistics.Statistics;

/** Real steps write and read the trees, so the paths and the bytes are judged by Python and not by the store. */
class RoundTripTest {
    private static final Set<String> SKIPPED_BY_IMPORT = Set.of("artifact.toml", ".DS_Store", "__pycache__");

    private static final String WRITE_TREE = """
            import os
            from agentworks_output import get_input
            for path, description in get_input().items():
                kind, _, content = description.partition(":")
                file = os.path.join(os.environ["STEP_OUTPUT_DIR"], "out", path)
                os.makedirs(os.path.dirname(file), exist_ok=True)
                with open(file, "wb") as out:
                    out.write(bytes.fromhex(content))
                os.chmod(file, 0o700 if kind == "program" else 0o600)
            """;

    private static final String READ_TREE = """
            import os
            from agentworks_output import artifact_path, set_output
            root, tree = artifact_path("tree"), {}
            for folder, _, names in os.walk(root):
                for name in names:
                    file = os.path.join(folder, name)
                    kind = "program" if os.access(file, os.X_OK) else "data"
                    with open(file, "rb") as content:
                        tree[file[len(root) + 1:]] = kind + ":" + content.read().hex()
            set_output(tree)
            """;

    private Path temp;
    private Runner runner;
    private Artifacts artifacts;

    @BeforeProperty
    void open() throws IOException {
        temp = Files.createTempDirectory("round-trip");
        runner = Runner.builder()
                .stateDir(temp.resolve("state"))
                .python(Path.of("/usr/bin/python3"))
                .build();
        artifacts = ArtifactStore.inStateFolder(temp.resolve("state"), ArtifactLimits.DEFAULT)
                .of("default");
    }

    @AfterProperty
    void close() throws IOException {
        runner.close();
        UntrustedTree.remove(temp, Reopener.NONE);
    }

    @Property(tries = 100, seed = "20261225")
    void anyLegalTreeSurvivesCollectAndStageAndExportAndPut(@ForAll("trees") Map<String, String> tree)
            throws IOException {
        Artifact collected = collect(tree);
        assertThat(stage(collected.ref())).isEqualTo(tree);

        boolean exportable = isExportable(tree.keySet());
        Statistics.collect(exportable);
        Statistics.coverage(coverage -> {
            coverage.check(true).count(count -> count >= 20);
            coverage.check(false).count(count -> count >= 10);
        });
        if (!exportable) {
            Trees.refusal(Reason.NOT_EXPORTABLE, collected::export);
            return;
        }
        Path folder = Files.createTempDirectory(temp, "export");
        collected.export().toFolder(folder, Progress.NONE);
        ByteArrayOutputStream tar = new ByteArrayOutputStream();
        collected.export().toTar(tar, Progress.NONE);

        var same = new Artifacts.Put(collected.ref(), false);
        assertThat(artifacts.putFolder(folder, null, Progress.NONE)).isEqualTo(same);
        assertThat(artifacts.putArchive(new ByteArrayInputStream(tar.toByteArray()), null, Progress.NONE))
                .isEqualTo(same);
    }

    @Provide
    Arbitrary<Map<String, String>> trees() {
        Arbitrary<String> awkward = Arbitraries.of(
                "inbox",
                "a.json",
                " ",
                "a b ",
                "'",
                "\"",
                "$(touch x)",
                "`id`",
                "-rf",
                "*",
                "%41",
                "#?",
                ".env",
                "...",
                "é",
                "日本語",
                "😀",
                "\uFFFD",
                "C:",
                "probe",
                "shelf",
                "n".repeat(255));
        Arbitrary<String> altered = Arbitraries.of("e\u0301", "artifact.toml", ".DS_Store", "__pycache__");
        Arbitrary<String> any = Arbitraries.strings()
                .withCharRange(' ', '\u02ff')
                .ofMinLength(1)
                .ofMaxLength(8);
        Arbitrary<String> names =
                Arbitraries.frequencyOf(Tuple.of(20, awkward), Tuple.of(1, altered), Tuple.of(6, any));
        Arbitrary<String> paths = names.list()
                .ofMinSize(1)
                .ofMaxSize(3)
                .map(parts -> String.join("/", parts))
                .filter(path -> PlainPaths.problem(path).isEmpty());
        Arbitrary<String> files = Combinators.combine(
                        Arbitraries.of("data:", "program:"),
                        Arbitraries.bytes().array(byte[].class).ofMaxSize(600))
                .as((kind, content) -> kind + HexFormat.of().formatHex(content));
        return Arbitraries.maps(paths, files)
                .ofMinSize(1)
                .ofMaxSize(6)
                .filter(tree -> PlainPaths.problems(tree.keySet()).isEmpty());
    }

    private static boolean isExportable(Set<String> paths) {
        boolean loneAndNested = paths.size() == 1 && paths.iterator().next().contains("/");
        return !loneAndNested
                && paths.stream().allMatch(path -> Normalizer.isNormalized(path, Normalizer.Form.NFC))
                && paths.stream()
                        .flatMap(path -> Arrays.stream(path.split("/")))
                        .noneMatch(SKIPPED_BY_IMPORT::contains);
    }

    private Artifact collect(Map<String, String> tree) {
        Command.Builder step = Command.source(WRITE_TREE).input(tree);
        Attachment attachment = artifacts.attach(
                new ArtifactRequest(List.of(), new ArtifactRequest.Collect("tree", "out")), null, step);
        run(step);
        return artifacts.get(attachment.collected().orElseThrow());
    }

    private Object stage(ArtifactRef ref) {
        Command.Builder step = Command.source(READ_TREE);
        artifacts.attach(new ArtifactRequest(List.of(ref), null), null, step);
        return run(step).output().orElseThrow().as(Map.class);
    }

    private Outcome run(Command.Builder step) {
        Outcome outcome = runner.run(step.build());
        assertThat(outcome.succeeded())
                .as("%s %s", outcome.stderr().text(), outcome.outputError())
                .isTrue();
        return outcome;
    }
}
