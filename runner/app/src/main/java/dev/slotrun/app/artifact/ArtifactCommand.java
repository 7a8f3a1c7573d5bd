package dev.slotrun.app.artifact;

import static dev.slotrun.base.TrustedPaths.Reason.CALLERS;

import dev.slotrun.app.cli.Subcommands;
import dev.slotrun.app.cli.Terminal;
import dev.slotrun.app.tenants.SiteOptions;
import dev.slotrun.app.upkeep.DocsOption;
import dev.slotrun.artifacts.Artifact;
import dev.slotrun.artifacts.ArtifactLimits;
import dev.slotrun.artifacts.ArtifactRef;
import dev.slotrun.artifacts.ArtifactStore;
import dev.slotrun.artifacts.Artifacts;
import dev.slotrun.artifacts.LoadReport;
import dev.slotrun.artifacts.Servers;
import dev.slotrun.artifacts.Validation;
import dev.slotrun.base.JsonText;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.upkeep.Site;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** {@code slotrun artifact}. */
@Command(
        description = "Stores, shows, exports, loads and deletes versioned file trees.",
        footer = "%nA REF is ID for the newest version, or ID:VERSION.",
        usageHelpWidth = 100)
public final class ArtifactCommand extends Subcommands {

    /** Whose artifacts, and where. */
    static final class Place {
        @Option(names = "--user", paramLabel = "ID", description = "Whose artifacts. Default: default.")
        private String user = "default";

        @Mixin
        private SiteOptions options;

        ArtifactStore store(ArtifactLimits limits) {
            Site site = new Site(options.stateDir(), null, options.store());
            if (site.tenants().isShared()) {
                site.tenants().standing().refresh();
            }
            return site.artifacts(limits);
        }

        Artifacts open(ArtifactLimits limits) {
            return store(limits).of(user);
        }

        Artifacts open() {
            return open(ArtifactLimits.DEFAULT);
        }
    }

    @Command(description = "Stores a folder as the next version, unless it is unchanged.", usageHelpWidth = 100)
    @TrustedPaths(CALLERS)
    void put(
            @Parameters(paramLabel = "DIR", description = "A folder, a zip or tar of one, or one file.") Path source,
            @Option(names = "--id", paramLabel = "ID", description = "Default: the id in its artifact.toml.") @Nullable
                    String id,
            @Mixin ArtifactLimitOptions limits,
            @Mixin Place place)
            throws IOException {
        Artifacts artifacts = place.open(limits.limits());
        Artifacts.Put put;
        try (ProgressBar bar = ProgressBar.onStderr();
                InputStream archive = Files.isRegularFile(source) ? Files.newInputStream(source) : null) {
            put = archive == null
                    ? artifacts.putFolder(source, id, bar)
                    : artifacts.putArchiveOrFile(archive, String.valueOf(source.getFileName()), id, bar);
        }
        if (!put.created()) {
            System.err.println("slotrun: " + put.ref() + " is the same, so no version was made");
        }
        Terminal.printJson(Replies.ref(put.ref()));
    }

    @Command(description = "Lists the newest version of each artifact.")
    void list(@Mixin Place place) throws IOException {
        Terminal.printJson(Replies.list(place.open().list()));
    }

    @Command(description = "Prints the stored document.")
    void show(@Parameters(paramLabel = "REF") String ref, @Mixin Place place) throws IOException {
        Terminal.printJson(place.open().get(ArtifactRef.parse(ref)).document().toBytes());
    }

    @Command(description = "Writes a folder that `put` stores as the same thing.", usageHelpWidth = 100)
    void export(
            @Parameters(paramLabel = "REF") String ref,
            @Parameters(paramLabel = "DIR", description = "A new or empty folder.") Path folder,
            @Option(names = "--files-only", description = "Write any tree as it is, with no artifact.toml.")
                    boolean filesOnly,
            @Mixin Place place)
            throws IOException {
        Artifact artifact = place.open().get(ArtifactRef.parse(ref));
        try (ProgressBar bar = ProgressBar.onStderr()) {
            (filesOnly ? artifact.exportFilesOnly() : artifact.export()).toFolder(folder, bar);
        }
        Terminal.printJson(Replies.summary(artifact.summary()));
    }

    @Command(description = "Checks the digests, and that a load and an export give back what was put.")
    void verify(@Parameters(paramLabel = "REF") String ref, @Mixin Place place) throws IOException {
        Artifacts artifacts = place.open();
        Artifact artifact = artifacts.get(ArtifactRef.parse(ref));
        Optional<String> exportRefusal;
        try (ProgressBar bar = ProgressBar.onStderr()) {
            exportRefusal = artifacts.verify(artifact, bar);
        }
        exportRefusal.ifPresent(reason -> System.err.println("slotrun: " + reason));
        var report = Replies.summary(artifact.summary());
        report.put("exportable", exportRefusal.isEmpty());
        Terminal.printJson(report);
    }

    @Command(
            description = "Replaces the data of running agentenv environment servers.",
            sortOptions = false,
            abbreviateSynopsis = true,
            usageHelpWidth = 100)
    int load(@Parameters(paramLabel = "REF") String ref, @Mixin LoadOptions options, @Mixin Place place)
            throws IOException {
        Servers servers = options.servers();
        ArtifactStore store = place.store(ArtifactLimits.DEFAULT);
        Artifact artifact = store.of(place.user).get(ArtifactRef.parse(ref));
        LoadReport report = options.run(store, (loader, bar) -> loader.load(artifact, servers, options.timeout(), bar));
        report.failed().forEach(failure -> System.err.println("slotrun: " + failure.describe()));
        if (report.loaded().isEmpty()
                && report.failed().stream().allMatch(failure -> failure.reset() == LoadReport.Reset.NO)) {
            System.err.println("slotrun: no server was changed");
        }
        Terminal.printJson(LoadReplies.load(report));
        return report.failed().isEmpty() ? 0 : 1;
    }

    @Command(
            description = "Loads, exports, loads the export and exports again, and compares.",
            sortOptions = false,
            abbreviateSynopsis = true,
            usageHelpWidth = 100)
    int validate(
            @Parameters(paramLabel = "REF") String ref,
            @Mixin LoadOptions options,
            @Option(
                            names = "--bundle",
                            paramLabel = "DIR",
                            description = "Write a judge's files to this new or empty folder.")
                    @Nullable
                    Path bundle,
            @Mixin Place place)
            throws IOException {
        Servers servers = options.servers();
        ArtifactStore store = place.store(ArtifactLimits.DEFAULT);
        Artifact artifact = store.of(place.user).get(ArtifactRef.parse(ref));
        Validation result =
                options.run(store, (loader, bar) -> loader.validate(artifact, servers, options.timeout(), bundle, bar));
        result.failed().forEach(failure -> System.err.println("slotrun: " + failure.describe()));
        result.uncompared()
                .forEach(name -> System.err.printf(
                        "slotrun: %s is not one JSON object, so only its two exports were compared; --bundle lets a judge check the first load%n",
                        name));
        Terminal.printJson(LoadReplies.validation(result));
        return result.isCompatible() ? 0 : 1;
    }

    @Command(
            description = "Deletes a version for good, unless a run or another version needs it.",
            usageHelpWidth = 100)
    void delete(
            @Parameters(paramLabel = "REF") String ref,
            @Option(names = "--all", description = "Every version of that id.") boolean all,
            @Option(
                            names = "--force",
                            description = "Also if a failed or stopped run would load it when it is resumed.")
                    boolean force,
            @Mixin Place place,
            @Mixin DocsOption docs)
            throws IOException {
        try (Site site = place.options.open(docs.given())) {
            List<ArtifactRef> deleted = site.deleteArtifact(place.user, ArtifactRef.parse(ref), all, force);
            SiteOptions.audit(
                    site.tenants(),
                    "artifact.delete",
                    "user",
                    place.user,
                    "versions",
                    deleted.stream().map(ArtifactRef::toString).toList());
            Terminal.printJson(Replies.deleted(deleted));
        }
    }

    @Command(description = "Deletes content that no version names.")
    void prune(@Mixin Place place) throws IOException {
        Artifacts.Reclaimed reclaimed;
        try (ProgressBar bar = ProgressBar.onStderr()) {
            bar.begin("Pruning", -1);
            reclaimed = place.open().prune();
        }
        Terminal.printJson(JsonText.object("files", reclaimed.files(), "size", reclaimed.bytes()));
    }
}
