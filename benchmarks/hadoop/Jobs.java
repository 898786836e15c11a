import java.io.IOException;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.LocalFileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.BytesWritable;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.NullWritable;
import org.apache.hadoop.io.SequenceFile;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapred.InputSplit;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.TextInputFormat;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.RecordWriter;
import org.apache.hadoop.mapreduce.TaskAttemptContext;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.input.FixedLengthInputFormat;
import org.apache.hadoop.mapreduce.lib.map.TokenCounterMapper;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.mapreduce.lib.partition.TotalOrderPartitioner;
import org.apache.hadoop.mapreduce.lib.reduce.IntSumReducer;
import org.apache.hadoop.streaming.StreamJob;
import org.apache.hadoop.util.ToolRunner;

/** Usage: Jobs wordcount|sort|terasort|streaming INPUT OUTPUT TEMP CORES [STREAMING FLAGS] */
public final class Jobs {
  private static final int RECORD_BYTES = 100;
  private static final int KEY_BYTES = 10;
  private static final int SAMPLES = 1000;
  private static final long MB = 1 << 20;

  public static void main(String[] args) throws Exception {
    Path input = new Path(args[1]);
    Path temp = new Path(args[3], "hadoop");
    int cores = Integer.parseInt(args[4]);

    Configuration conf = tuned(temp, cores);
    FileSystem files = input.getFileSystem(conf);
    if (files instanceof LocalFileSystem) {
      // No other contender writes a checksum file beside each of its files.
      files.setWriteChecksum(false);
      files.setVerifyChecksum(false);
    }
    // Equal splits, in whole waves of one a core, each small enough to spill only once.
    long size = files.getFileStatus(input).getLen();
    int splits = cores * (int) (size / (cores * 64 * MB) + 1);
    if (args[0].equals("streaming")) {
      System.exit(stream(conf, splits, args));
    }

    Job job = Job.getInstance(conf, args[0]);
    job.setNumReduceTasks(cores);
    job.setOutputKeyClass(Text.class);
    FileInputFormat.addInputPath(job, input);
    FileOutputFormat.setOutputPath(job, new Path(args[2]));
    FileInputFormat.setMinInputSplitSize(job, size / splits + 1);
    FileInputFormat.setMaxInputSplitSize(job, size / splits + 1);

    switch (args[0]) {
      case "wordcount" -> {
        job.setMapperClass(TokenCounterMapper.class);
        job.setCombinerClass(IntSumReducer.class);
        job.setReducerClass(IntSumReducer.class);
        job.setOutputValueClass(IntWritable.class);
      }
      case "sort" -> {
        job.setMapperClass(LineAsKey.class);
        job.setOutputValueClass(NullWritable.class);
        partitionByRange(job, files, input, temp);
      }
      case "terasort" -> {
        FixedLengthInputFormat.setRecordLength(job.getConfiguration(), RECORD_BYTES);
        job.setInputFormatClass(FixedLengthInputFormat.class);
        job.setMapperClass(SplitRecord.class);
        job.setOutputValueClass(Text.class);
        job.setOutputFormatClass(RawOutputFormat.class);
        partitionByRange(job, files, input, temp);
      }
      default -> throw new IllegalArgumentException("no job is called " + args[0]);
    }
    System.exit(job.waitForCompletion(false) ? 0 : 1);
  }

  private static int stream(Configuration conf, int splits, String[] args) throws Exception {
    conf.setInt(EvenSplits.COUNT, splits);
    conf.setBoolean("stream.map.input.ignoreKey", true);
    List<String> flags = new ArrayList<>(List.of(args).subList(5, args.length));
    flags.addAll(List.of("-input", args[1], "-output", args[2]));
    flags.addAll(List.of("-inputformat", EvenSplits.class.getName()));
    return ToolRunner.run(conf, new StreamJob(), flags.toArray(String[]::new));
  }

  private static Configuration tuned(Path temp, int cores) {
    Configuration conf = new Configuration();
    conf.set("hadoop.tmp.dir", temp.toString());
    conf.set("mapreduce.jobtracker.staging.root.dir", new Path(temp, "staging").toString());
    conf.setInt("mapreduce.local.map.tasks.maximum", cores);
    conf.setInt("mapreduce.local.reduce.tasks.maximum", cores);
    // By default the client looks for the end of the job only every 5 seconds.
    conf.setInt("mapreduce.client.completion.pollinterval", 20);
    conf.setInt("mapreduce.client.progressmonitor.pollinterval", 20);
    conf.setInt("mapreduce.fileoutputcommitter.algorithm.version", 2);
    conf.setInt("io.file.buffer.size", 128 * 1024);

    // All tasks share this JVM's heap, though each would assume that it has the whole.
    long heapPerTask = Runtime.getRuntime().maxMemory() * 2 / 3 / cores;
    conf.setLong("mapreduce.task.io.sort.mb", Math.min(320, heapPerTask / MB / 2));
    conf.setFloat("mapreduce.map.sort.spill.percent", 0.99f);
    conf.setInt("mapreduce.task.io.sort.factor", 100);
    conf.setLong("mapreduce.reduce.memory.totalbytes", heapPerTask);
    conf.setFloat("mapreduce.reduce.shuffle.merge.percent", 0.95f);
    conf.setFloat("mapreduce.reduce.input.buffer.percent", 1.0f);
    return conf;
  }

  /** Samples splitters from the input, whose records must be of RECORD_BYTES each. */
  private static void partitionByRange(Job job, FileSystem files, Path input, Path temp)
      throws IOException {
    long records = files.getFileStatus(input).getLen() / RECORD_BYTES;
    List<Text> keys = new ArrayList<>();
    try (FSDataInputStream in = files.open(input)) {
      byte[] key = new byte[KEY_BYTES];
      for (int i = 0; i < SAMPLES; i++) {
        in.readFully(records * i / SAMPLES * RECORD_BYTES, key);
        keys.add(new Text(key));
      }
    }
    Collections.sort(keys);

    Path splitters = new Path(temp, "splitters");
    try (SequenceFile.Writer out =
        SequenceFile.createWriter(
            job.getConfiguration(),
            SequenceFile.Writer.file(splitters),
            SequenceFile.Writer.keyClass(Text.class),
            SequenceFile.Writer.valueClass(NullWritable.class),
            SequenceFile.Writer.compression(SequenceFile.CompressionType.NONE))) {
      int parts = job.getNumReduceTasks();
      for (int part = 1; part < parts; part++) {
        out.append(keys.get(SAMPLES * part / parts), NullWritable.get());
      }
    }
    TotalOrderPartitioner.setPartitionFile(job.getConfiguration(), splitters);
    job.setPartitionerClass(TotalOrderPartitioner.class);
  }

  /** Stands in for mapreduce.job.maps, which the local runner ignores. */
  public static final class EvenSplits extends TextInputFormat {
    static final String COUNT = "jobs.splits";

    @Override
    public InputSplit[] getSplits(JobConf job, int unused) throws IOException {
      return super.getSplits(job, job.getInt(COUNT, 1));
    }
  }

  public static final class LineAsKey extends Mapper<LongWritable, Text, Text, NullWritable> {
    @Override
    protected void map(LongWritable offset, Text line, Context context)
        throws IOException, InterruptedException {
      context.write(line, NullWritable.get());
    }
  }

  /** Text holds any bytes and compares them raw, so it serves for binary keys too. */
  public static final class SplitRecord extends Mapper<LongWritable, BytesWritable, Text, Text> {
    private final Text key = new Text();
    private final Text value = new Text();

    @Override
    protected void map(LongWritable offset, BytesWritable record, Context context)
        throws IOException, InterruptedException {
      key.set(record.getBytes(), 0, KEY_BYTES);
      value.set(record.getBytes(), KEY_BYTES, RECORD_BYTES - KEY_BYTES);
      context.write(key, value);
    }
  }

  /** Writes each key and value with nothing between or after them. */
  public static final class RawOutputFormat extends FileOutputFormat<Text, Text> {
    @Override
    public RecordWriter<Text, Text> getRecordWriter(TaskAttemptContext task) throws IOException {
      Path part = getDefaultWorkFile(task, "");
      OutputStream out = part.getFileSystem(task.getConfiguration()).create(part);
      return new RecordWriter<>() {
        @Override
        public void write(Text key, Text value) throws IOException {
          out.write(key.getBytes(), 0, key.getLength());
          out.write(value.getBytes(), 0, value.getLength());
        }

        @Override
        public void close(TaskAttemptContext unused) throws IOException {
          out.close();
        }
      };
    }
  }
}
