package dev.slotrun.artifacts.internal.validate;

import static dev.slotrun.base.TrustedPaths.Reason.OWN;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import dev.slotrun.artifacts.ArtifactException;
import dev.slotrun.artifacts.ArtifactFile;
import dev.slotrun.artifacts.LoadReport;
import dev.slotrun.artifacts.Progress;
import dev.slotrun.artifacts.Validation;
import dev.slotrun.artifacts.internal.catalog.Resolved;
import dev.slotrun.artifacts.internal.live.CallFailed;
import dev.slotrun.artifacts.internal.live.Loading;
import dev.slotrun.artifacts.internal.live.Matching;
import dev.slotrun.artifacts.internal.live.Seed;
import dev.slotrun.artifacts.internal.live.Target;
import dev.slotrun.artifacts.internal.store.WorkFolder;
import dev.slotrun.base.Sha256;
import dev.slotrun.base.Text;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.staging.PlainPaths;
import java.io.ByteArrayInputStream;
import java.io.Closeable;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Load, export 1, load that, export 2. Every service finishes one stage before any starts the next, since they may share
 * data. One that fails drops out. The exports wait on disk, so that only two states are ever in memory.
 */
public final class RoundTrip implements Closeable {
    private static final int LONGEST_NAME_IN_A_FILENAME = 60;

    private final Resolved artifact;
    private final List<Target> targets;
    private final Loading loading;
    private final Progress progress;
    private final WorkFolder work;
    private final List<LoadReport.Failure> failed;
    private final Map<String, ArtifactFile> firstExports = new HashMap<>();
    private final Map<String, ArtifactFile> secondExports = new HashMap<>();

    public RoundTrip(Resolved artifact, Matching matching, Loading loading, Progress progress) throws IOException {
        this.artifact = artifact;
        this.targets = matching.failed.isEmpty() ? matching.targets : List.of();
        this.failed = new ArrayList<>(matching.failed);
        this.loading = loading;
        this.progress = progress;
        this.work = WorkFolder.create(artifact.files.firstEntry().getValue().holdings().workFolder);
    }

    public Validation run(@Nullable Duration timeout) throws IOException {
        for (Target target : targets) {
            requireComparable(target.seed());
        }
        Duration atLeast = Objects.requireNonNullElse(timeout, Duration.ZERO);
        load(Target::seed);
        export(1, firstExports, atLeast);
        load(target -> Seed.lone(
                target.seed().name(),
                Objects.requireNonNull(firstExports.get(target.seed().name()))));
        export(2, secondExports, atLeast);

        progress.begin("Comparing", -1);
        Map<String, List<Validation.Issue>> issues = new LinkedHashMap<>();
        List<String> uncompared = new ArrayList<>();
        artifact.members.forEach(member -> issues.put(member.name(), List.of()));
        for (Target target : targets) {
            ArtifactFile first = firstExports.get(target.seed().name());
            if (first != null) {
                issues.put(target.seed().name(), compare(target.seed(), first, uncompared));
            }
        }
        return new Validation(Collections.unmodifiableMap(issues), List.copyOf(uncompared), List.copyOf(failed));
    }

    /** The files for a judge. They can be read until this is closed. */
    public List<ArtifactFile> bundle() {
        List<ArtifactFile> files = new ArrayList<>();
        StringBuilder criteria = new StringBuilder();
        for (Target target : targets) {
            Seed seed = target.seed();
            String original = "original/" + seed.name();
            seed.files()
                    .forEach((path, file) -> files.add(
                            HeldFile.renamed(seed.isOneFile() ? original + ".json" : original + "/" + path, file)));
            criteria.append("- `service_preserved__").append(seed.name()).append("`\n");
        }
        firstExports.forEach((name, file) -> files.add(HeldFile.renamed("export_1/" + name + ".json", file)));
        secondExports.forEach((name, file) -> files.add(HeldFile.renamed("export_2/" + name + ".json", file)));
        byte[] brief = (Text.resource(RoundTrip.class, "judge.md") + criteria).getBytes(UTF_8);
        files.add(new HeldFile("judge.md", brief.length, Sha256.hex(brief), () -> new ByteArrayInputStream(brief)));
        return files;
    }

    @Override
    public void close() throws IOException {
        work.close();
    }

    private void requireComparable(Seed seed) throws IOException {
        if (seed.isOneFile()
                && seed.size() > States.LARGEST_BYTES
                && States.isOneObject(seed.files().firstEntry().getValue().open())) {
            throw new ArtifactException(
                    ArtifactException.Reason.TOO_LARGE,
                    "the JSON of %s has %d bytes, and this heap can compare %d; raise -Xmx, or validate a smaller one"
                            .formatted(PlainPaths.quote(seed.name()), seed.size(), States.LARGEST_BYTES));
        }
    }

    private List<Target> remaining() {
        Set<String> out = failed.stream().map(LoadReport.Failure::environment).collect(Collectors.toSet());
        return targets.stream()
                .filter(target -> !out.contains(target.seed().name()))
                .toList();
    }

    private void load(Function<Target, Seed> seed) throws IOException {
        List<Target> next = remaining().stream()
                .map(target -> new Target(seed.apply(target), target.service()))
                .toList();
        failed.addAll(loading.run(artifact.ref(), next).failed());
    }

    @TrustedPaths(OWN)
    private void export(int round, Map<String, ArtifactFile> exports, Duration atLeast) throws IOException {
        for (Target target : remaining()) {
            String name = target.seed().name();
            progress.begin("Export %d of %s".formatted(round, name), -1);
            try {
                byte[] state = States.export(target.service(), atLeast);
                Path file = Files.write(work.newPath(), state);
                String plain = name.replaceAll("[^A-Za-z0-9._-]", "_");
                String filename = "export%d-%s.json"
                        .formatted(round, plain.substring(0, Math.min(plain.length(), LONGEST_NAME_IN_A_FILENAME)));
                exports.put(
                        name,
                        new HeldFile(filename, state.length, Sha256.hex(state), () -> Files.newInputStream(file)));
            } catch (CallFailed failure) {
                failed.add(target.failure(failure, LoadReport.Reset.YES));
            }
        }
    }

    private List<Validation.Issue> compare(Seed seed, ArtifactFile firstExport, List<String> uncompared)
            throws IOException {
        List<Validation.Issue> issues = new ArrayList<>();
        JsonNode first = States.read(firstExport.open()).orElseThrow();
        boolean fits = seed.isOneFile() && seed.size() <= States.LARGEST_BYTES;
        (fits ? States.read(seed.files().firstEntry().getValue().open()) : Optional.<JsonNode>empty())
                .ifPresentOrElse(
                        original -> issues.addAll(StateDiff.between(original, first, false)),
                        () -> uncompared.add(seed.name()));
        ArtifactFile second = secondExports.get(seed.name());
        if (second != null) {
            issues.addAll(StateDiff.between(first, States.read(second.open()).orElseThrow(), true));
        }
        return List.copyOf(issues);
    }
}
