package dev.slotrun.app;

import static com.tngtech.archunit.library.dependencies.SlicesRuleDefinition.slices;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.core.domain.Dependency;
import com.tngtech.archunit.core.domain.JavaAccess;
import com.tngtech.archunit.core.domain.JavaClass;
import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.core.importer.ImportOption;
import dev.slotrun.base.TrustedPaths;
import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Holds the modules to the map in docs/architecture.md. */
class ArchitectureTest {
    private static final JavaClasses PRODUCT = new ClassFileImporter()
            .withImportOption(new ImportOption.DoNotIncludeTests())
            .importPackages("dev.slotrun");

    /** Each module, and the others that it may use. */
    private static final Map<String, Set<String>> LAYERS = Map.ofEntries(
            Map.entry("base", Set.of()),
            Map.entry("guidance", Set.of()),
            Map.entry("egress", Set.of("base")),
            Map.entry("staging", Set.of("base")),
            Map.entry("database", Set.of("base")),
            Map.entry("http", Set.of("base")),
            Map.entry("core", Set.of("base", "staging", "egress")),
            Map.entry("graalpy", Set.of("base", "staging", "core")),
            Map.entry("artifacts", Set.of("base", "staging", "core")),
            Map.entry("tenants", Set.of("base", "core", "artifacts")),
            Map.entry("upkeep", Set.of("base", "database", "core", "artifacts", "tenants", "relay", "temporal", "e2b")),
            Map.entry("models", Set.of("base", "core")),
            Map.entry(
                    "relay",
                    Set.of("base", "egress", "database", "guidance", "core", "artifacts", "tenants", "models")),
            Map.entry("temporal", Set.of("base", "core", "artifacts", "tenants", "models", "relay")),
            Map.entry("e2b", Set.of("base", "egress", "database", "http", "core", "artifacts", "tenants")),
            Map.entry(
                    "app",
                    Set.of(
                            "base",
                            "egress",
                            "http",
                            "guidance",
                            "core",
                            "artifacts",
                            "tenants",
                            "models",
                            "relay",
                            "temporal",
                            "e2b",
                            "upkeep")));

    /** Heavy libraries, and the only modules that may use them. */
    private static final Map<String, Set<String>> LIBRARIES = Map.of(
            "org.graalvm", Set.of("graalpy"),
            "org.sqlite", Set.of("database"),
            "org.eclipse.jetty", Set.of("http", "e2b"),
            "io.temporal", Set.of("temporal"),
            "software.amazon", Set.of("temporal"),
            "picocli", Set.of("app"),
            "io.modelcontextprotocol", Set.of("app"),
            "jnr", Set.of("base", "staging"));

    private static final Set<String> OPENED_BY_NAME = Set.of(
            "java.io.FileInputStream",
            "java.io.FileOutputStream",
            "java.io.FileReader",
            "java.io.FileWriter",
            "java.io.RandomAccessFile",
            "java.util.jar.JarFile",
            "java.util.zip.ZipFile");

    /** All that {@code LOOKS} can excuse. */
    private static final String LOOKING =
            "exists|notExists|is[A-Z].*|list|newDirectoryStream|readSymbolicLink|readAttributes|getAttribute|toRealPath";

    /** Given a path first, these of {@code base} trust the folders above it. */
    private static final Set<String> FOLLOW_LINKS_ABOVE =
            Set.of("Durable", "Lease", "Leases", "Mutex", "OwnFolders", "Posix", "UntrustedTree");

    @Test
    void everyModuleIsOnTheMap() {
        assertThat(PRODUCT.stream().map(ArchitectureTest::moduleOf).distinct())
                .containsExactlyInAnyOrderElementsOf(LAYERS.keySet());
    }

    @Test
    void dependenciesPointDown() {
        assertNoDependency(use -> crossesModules(use)
                && !LAYERS.get(moduleOf(use.getOriginClass())).contains(moduleOf(use.getTargetClass())));
    }

    @Test
    void noModuleReadsAnothersInternals() {
        assertNoDependency(use ->
                crossesModules(use) && use.getTargetClass().getPackageName().contains(".internal"));
    }

    @Test
    void aModuleShowsOnePackageAndAtMostAnSpi() {
        assertThat(PRODUCT.stream()
                        .filter(type -> !moduleOf(type).equals("app"))
                        .map(JavaClass::getPackageName)
                        .filter(name -> !name.matches("dev\\.slotrun(\\.\\w+)?(\\.spi|\\.internal.*)?"))
                        .distinct())
                // What both drivers share, apart from what a host of steps needs.
                .containsExactly("dev.slotrun.relay.engine");
    }

    @Test
    void aModulesPartsHaveNoCycle() {
        slices().matching("dev.slotrun.internal.(*)..")
                .should()
                .beFreeOfCycles()
                .check(PRODUCT);
        slices().matching("dev.slotrun.(*).internal.(*)..")
                .should()
                .beFreeOfCycles()
                .check(PRODUCT);
    }

    @Test
    void heavyLibrariesStayInTheirModules() {
        LIBRARIES.forEach((library, modules) ->
                assertNoDependency(use -> use.getTargetClass().getName().startsWith(library + ".")
                        && !modules.contains(moduleOf(use.getOriginClass()))));
    }

    @Test
    void filesAreReachedByPathOnlyWithAReason() {
        assertNoCallOutside("base", call -> goesByPath(call) && !hasReason(call));
    }

    @Test
    void eachMechanismExistsOnce() {
        assertNoCallOutside("base", call -> is(call, "java.security.MessageDigest", "getInstance"));
        assertNoCallOutside("base", call -> is(call, "com.google.common.hash.Hashing", "sha256"));
        assertNoCallOutside("base", call -> is(call, "java.nio.channels.FileChannel", "lock", "tryLock"));
        assertNoCallOutside("base", call -> is(call, "java.nio.file.Files", "walk", "walkFileTree", "find"));
        assertNoCallOutside("database", call -> is(call, "java.sql.DriverManager", "getConnection"));
        assertNoCallOutside("http", call -> is(call, "org.eclipse.jetty.server.Server", "<init>"));
    }

    private static boolean goesByPath(JavaAccess<?> call) {
        JavaClass owner = call.getTargetOwner();
        return owner.isEquivalentTo(Files.class)
                || (owner.isEquivalentTo(File.class) && !call.getName().matches("(pathS|s)eparator(Char)?"))
                || (OPENED_BY_NAME.contains(owner.getName())
                        && call.getName().equals("<init>")
                        && !call.getTarget().getFullName().contains("FileDescriptor"))
                || is(call, Path.class.getName(), "toRealPath", "toFile")
                || is(call, "java.nio.channels.FileChannel", "open")
                || is(call, "java.nio.channels.AsynchronousFileChannel", "open")
                || is(call, "java.nio.file.FileSystem", "provider")
                || call.getTarget().getFullName().matches("java.io.Print\\w+.<init>\\(java.lang.String.*")
                || (FOLLOW_LINKS_ABOVE.contains(owner.getSimpleName())
                        && owner.getPackageName().equals("dev.slotrun.base")
                        && call.getTarget().getFullName().contains("(java.nio.file.Path"));
    }

    private static boolean hasReason(JavaAccess<?> call) {
        Stream<Optional<TrustedPaths>> around = Stream.iterate(
                        call.getOriginOwner(),
                        Objects::nonNull,
                        type -> type.getEnclosingClass().orElse(null))
                .flatMap(type -> Stream.of(
                        type.tryGetAnnotationOfType(TrustedPaths.class),
                        type.getEnclosingCodeUnit()
                                .flatMap(method -> method.tryGetAnnotationOfType(TrustedPaths.class))));
        return Stream.concat(Stream.of(call.getOrigin().tryGetAnnotationOfType(TrustedPaths.class)), around)
                .flatMap(Optional::stream)
                .flatMap(given -> Stream.of(given.value()))
                .anyMatch(reason ->
                        reason != TrustedPaths.Reason.LOOKS || call.getName().matches(LOOKING));
    }

    private static boolean is(JavaAccess<?> call, String owner, String... names) {
        return call.getTargetOwner().getName().equals(owner) && List.of(names).contains(call.getName());
    }

    private static boolean crossesModules(Dependency use) {
        return use.getTargetClass().getName().startsWith("dev.slotrun.")
                && !moduleOf(use.getTargetClass()).equals(moduleOf(use.getOriginClass()));
    }

    private static String moduleOf(JavaClass type) {
        String[] names = type.getPackageName().split("\\.", -1);
        return names.length == 2 || Set.of("internal", "spi").contains(names[2]) ? "core" : names[2];
    }

    private static void assertNoDependency(Predicate<Dependency> forbidden) {
        assertNone(PRODUCT.stream()
                .flatMap(type -> type.getDirectDependenciesFromSelf().stream())
                .filter(forbidden)
                .map(use -> use.getOriginClass().getName() + " uses "
                        + use.getTargetClass().getName()));
    }

    private static void assertNoCallOutside(String module, Predicate<JavaAccess<?>> forbidden) {
        assertNone(PRODUCT.stream()
                .filter(type -> !moduleOf(type).equals(module))
                .flatMap(type -> type.getAccessesFromSelf().stream())
                .filter(forbidden)
                .map(call -> "%s.%s calls %s, line %d"
                        .formatted(
                                call.getOriginOwner().getName(),
                                call.getOrigin().getName(),
                                call.getName(),
                                call.getLineNumber())));
    }

    private static void assertNone(Stream<String> faults) {
        assertThat(String.join("\n", faults.distinct().sorted().toList())).isEmpty();
    }
}
