import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.streaming.StreamJob;
import org.apache.hadoop.util.ToolRunner;

/** Runs a Streaming job for each line of NUL-separated flags, and prints its exit status. */
public final class RunJobs {
  public static void main(String[] unused) throws Exception {
    var jobs = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    var statuses = System.out;
    System.setOut(System.err);
    for (String line; (line = jobs.readLine()) != null; ) {
      var settings = new Configuration();
      settings.setInt("mapreduce.client.progressmonitor.pollinterval", 5);
      settings.setInt("mapreduce.client.completion.pollinterval", 5);
      settings.setInt("mapreduce.task.io.sort.mb", 1);
      settings.set("hadoop.tmp.dir", System.getProperty("java.io.tmpdir"));
      settings.set("mapreduce.jobtracker.staging.root.dir", "${hadoop.tmp.dir}/staging");
      int status = 1; // What the JVM would exit with after an exception.
      try {
        status = ToolRunner.run(settings, new StreamJob(), line.split("\0", -1));
      } catch (Exception failure) {
        failure.printStackTrace();
      }
      statuses.println(status);
    }
    System.exit(0);
  }
}
