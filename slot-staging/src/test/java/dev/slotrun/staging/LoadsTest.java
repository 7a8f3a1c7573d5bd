package dev.slotrun.staging;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import com.google.common.jimfs.Configuration;
import com.google.common.jimfs.Jimfs;
import dev.slotrun.base.FileStatus;
import dev.slotrun.base.Reopener;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.InterruptedIOException;
import java.nio.file.FileSystem;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.nio.file.attribute.PosixFilePermissions;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class LoadsTest {
    private static final Loads.Borrower ANN = new Loads.Borrower("ann", false);

    @TempDir
    Path temp;

    private final AtomicInteger opened = new AtomicInteger();
    private int failOnOpen = -1;
    private RunArea area;
    private DiskArea disk;
    private Loads loads;

    @BeforeEach
    void open() throws IOException {
        area = RunArea.create(Files.createDirectory(temp.resolve("run")));
        disk = DiskArea.in(temp, FileStatus.of(temp).uid());
        loads = new Loads(disk);
    }

    @AfterEach
    void close() throws IOException {
        disk.close();
        area.close();
    }

    @Test
    void theParametersKeepTheirWireShape() throws IOException {
        Map<String, FileTree> trees = new LinkedHashMap<>();
        trees.put("mail", tree("in box/e\u0301 \"$(x)\".txt"));
        trees.put("@local/seed", new FileTree(List.of(new Text("seed.txt", 8, false)), true));
        try (Scratch scratch = scratch()) {
            Loads.Staged staged = loads.stage(trees, ANN, scratch, () -> false);

            assertThat(new String(staged.parameters(), UTF_8))
                    .isEqualTo("""
                            {"mail":{"parts":[{"kind":"file","file":{"uri":"file://MAIL/in%20box/e%CC%81%20%22%24%28x%29%22.txt",\
                            "mimeType":"text/plain","name":"e\u0301 \\"$(x)\\".txt"},\
                            "metadata":{"urn:agentenv:data-objects/v1":{"path":"in box/e\u0301 \\"$(x)\\".txt"}}}]},\
                            "@local/seed":{"parts":[{"kind":"file","file":{"uri":"file://SEED/seed.txt",\
                            "mimeType":"text/plain","name":"seed.txt"}}]}}""".replace("MAIL", staged.folders().get("mail").toString())
                            .replace("SEED", staged.folders().get("@local/seed").toString()));
        }
        assertThat(loadFolders()).isEmpty();
    }

    @Test
    void aRepeatedLoadReadsNothingAndStillGetsANewFolder() throws IOException {
        Path first;
        try (Scratch scratch = scratch()) {
            first = load(tree("a", "d/b"), ANN, scratch);
        }
        try (Scratch scratch = scratch()) {
            Path second = load(tree("a", "d/b"), ANN, scratch);

            assertThat(second.getFileName().toString()).matches("\\.agentenv-load-[0-9a-f]{8}");
            assertThat(second.resolve("d/b")).hasContent("d/b");
            assertThat(first).doesNotExist();
            assertThat(opened).hasValue(2);
        }
    }

    @Test
    void aRunAreaInMemoryReusesItsCopiesAndTakesOnlyWhatFits() throws IOException {
        var small = Configuration.unix().toBuilder()
                .setAttributeViews("unix")
                .setMaxSize(8 << 20)
                .build();
        var guarded = new Loads.Borrower("ann", true);
        try (FileSystem memory = Jimfs.newFileSystem(small);
                RunArea inMemory = RunArea.create(memory.getPath("/"))) {
            for (int load = 0; load < 2; load++) {
                try (Scratch scratch = inMemory.newScratch("own", Sharing.PRIVATE, Reopener.NONE)) {
                    assertThat(load(tree("d/a"), guarded, scratch).resolve("d/a"))
                            .startsWith(inMemory.folder())
                            .hasContent("d/a");
                    assertThat(load(new FileTree(List.of(new Text("a", 2 << 20, false)), true), guarded, scratch))
                            .startsWith(disk.base());
                }
            }
        }
        assertThat(opened).hasValue(2);
    }

    @Test
    void aCopyIsNeverSharedWithAnotherUserOrARunningCommand() throws IOException {
        try (Scratch one = scratch();
                Scratch two = scratch()) {
            assertThat(load(tree("a"), ANN, one)).isNotEqualTo(load(tree("a"), ANN, two));
        }
        try (Scratch scratch = scratch()) {
            load(tree("a"), new Loads.Borrower("bob", false), scratch);
        }
        assertThat(opened).hasValue(3);
    }

    @ParameterizedTest
    @ValueSource(strings = {"content", "mode", "folder mode", "root mode", "add", "add below", "remove", "rename"})
    void whatOneCommandDoesToItsCopyDoesNotReachTheNext(String change) throws IOException {
        try (Scratch scratch = scratch()) {
            Path folder = load(tree("a", "d/b"), ANN, scratch);
            switch (change) {
                case "content" -> {
                    FileTime before = Files.getLastModifiedTime(folder.resolve("a"));
                    Files.setLastModifiedTime(Files.writeString(folder.resolve("a"), "x"), before);
                }
                case "mode" -> setMode(folder.resolve("d/b"), "rwxrwxrwx");
                case "folder mode" -> setMode(folder.resolve("d"), "---------");
                case "root mode" -> setMode(folder, "---------");
                case "add" -> Files.createFile(folder.resolve("new"));
                case "add below" -> Files.createFile(folder.resolve("d/new"));
                case "remove" -> Files.delete(folder.resolve("a"));
                default -> Files.move(folder.resolve("a"), folder.resolve("z"));
            }
        }
        try (Scratch scratch = scratch()) {
            assertThat(load(tree("a", "d/b"), ANN, scratch).resolve("a")).hasContent("a");
            assertThat(opened).hasValue(4);
        }
    }

    @Test
    void aFileOfAnEarlierLoadDoesNotBlockAFolderOfItsName() throws IOException {
        try (Scratch scratch = scratch()) {
            load(tree("inbox"), ANN, scratch);
        }
        try (Scratch scratch = scratch()) {
            assertThat(load(tree("inbox/a.json"), ANN, scratch).resolve("inbox/a.json"))
                    .isRegularFile();
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {3, 300})
    void aFailureOnTheSecondFileLeavesNothing(int files) throws IOException {
        failOnOpen = 2;
        try (Scratch scratch = scratch()) {
            assertThatThrownBy(() -> load(numbered(files), ANN, scratch)).hasMessage("the store failed");
        }
        assertThat(stagedFiles()).isEmpty();
        assertThat(loadFolders()).isEmpty();
    }

    @Test
    void aCancelledLoadStopsAndLeavesNothing() throws IOException {
        try (Scratch scratch = scratch()) {
            assertThatThrownBy(() -> loads.stage(Map.of("m", numbered(300)), ANN, scratch, () -> opened.get() > 9))
                    .isInstanceOf(InterruptedIOException.class);
        }
        assertThat(opened).hasValueLessThan(20);
        assertThat(stagedFiles()).isEmpty();
        assertThat(loadFolders()).isEmpty();
    }

    @Test
    void largeTreesAndProgramsStayOutOfTheRunArea() throws IOException {
        try (Scratch scratch = scratch()) {
            FileTree large = new FileTree(List.of(new Text("a", 1L << 30, false)), true);
            FileTree program = new FileTree(List.of(new Text("run", 3, true)), true);

            assertThat(load(tree("a"), ANN, scratch)).startsWith(area.folder());
            assertThat(load(large, ANN, scratch)).startsWith(disk.base());
            assertThat(load(program, ANN, scratch).resolve("run"))
                    .startsWith(disk.base())
                    .isExecutable();
        }
    }

    @Test
    void theShelfIsBounded() throws IOException {
        for (int n = 0; n < 300; n++) {
            try (Scratch scratch = scratch()) {
                load(tree("file" + n), new Loads.Borrower("ann", true), scratch);
            }
        }
        await().atMost(Duration.ofSeconds(60))
                .ignoreExceptions()
                .until(() -> stagedFiles().size() == 256);
    }

    @ParameterizedTest
    @ValueSource(strings = {"../a", "/a", "a/", "", "a\\b", "a\0b", "a\ud800", "first/a", "first"})
    void aBadPathIsRefusedAtStagingToo(String path) {
        assertThatThrownBy(() -> tree("first", path)).isInstanceOf(IllegalArgumentException.class);
    }

    private Scratch scratch() throws IOException {
        return area.newScratch("own", Sharing.PRIVATE, Reopener.NONE);
    }

    private Path load(FileTree tree, Loads.Borrower borrower, Scratch scratch) throws IOException {
        return loads.stage(Map.of("m", tree), borrower, scratch, () -> false)
                .folders()
                .get("m");
    }

    private FileTree numbered(int files) {
        return tree(IntStream.range(0, files).mapToObj(n -> "d/" + n).toArray(String[]::new));
    }

    private FileTree tree(String... paths) {
        List<Text> files = new ArrayList<>();
        for (String path : paths) {
            files.add(new Text(path, path.length(), false));
        }
        return new FileTree(files, false);
    }

    private List<Path> loadFolders() throws IOException {
        try (Stream<Path> all = Files.walk(temp)) {
            return all.filter(path -> path.toString().contains(".agentenv-load-"))
                    .toList();
        }
    }

    private List<Path> stagedFiles() throws IOException {
        try (Stream<Path> all = Files.walk(temp)) {
            return all.filter(path -> Files.isRegularFile(path) && !path.endsWith("lock"))
                    .toList();
        }
    }

    private static void setMode(Path path, String mode) throws IOException {
        Files.setPosixFilePermissions(path, PosixFilePermissions.fromString(mode));
    }

    /** A file whose content is its path. */
    private final class Text implements FileTree.File {
        private final String path;
        private final long size;
        private final boolean executable;

        Text(String path, long size, boolean executable) {
            this.path = path;
            this.size = size;
            this.executable = executable;
        }

        @Override
        public String path() {
            return path;
        }

        @Override
        public long size() {
            return size;
        }

        @Override
        public String sha256() {
            return path + size;
        }

        @Override
        public boolean executable() {
            return executable;
        }

        @Override
        public String contentType() {
            return "text/plain";
        }

        @Override
        public InputStream open() throws IOException {
            if (opened.incrementAndGet() == failOnOpen) {
                throw new IOException("the store failed");
            }
            return new ByteArrayInputStream(path.getBytes(UTF_8));
        }
    }
}
