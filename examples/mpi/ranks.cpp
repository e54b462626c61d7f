// For each plugin on its command line, rank 0 broadcasts a model and a closure. The other ranks
// run them on inputs of their own, and answer.
//
//   mpirun -n 3 ranks libexperiment.so
#include <mpi.h>

#include <iostream>
#include <utility>

#include "job.hpp"

namespace ip = ironpickle;

namespace {

using Answer = std::pair<ip::Tensor, float>;

int count_of(const ip::Bytes& message) {
  if (!std::in_range<int>(message.size())) throw ip::Error("split a message of 2 GiB or more");
  return static_cast<int>(message.size());
}

/// Gives every rank the message of rank 0.
ip::Bytes broadcast(ip::Bytes message = {}) {
  int count = count_of(message);
  MPI_Bcast(&count, 1, MPI_INT, 0, MPI_COMM_WORLD);
  message.resize(count);
  MPI_Bcast(message.data(), count, MPI_BYTE, 0, MPI_COMM_WORLD);
  return message;
}

ip::Bytes receive(int rank) {
  MPI_Status status;
  MPI_Probe(rank, 0, MPI_COMM_WORLD, &status);
  int count = 0;
  MPI_Get_count(&status, MPI_BYTE, &count);
  ip::Bytes message;
  message.resize(count);
  MPI_Recv(message.data(), count, MPI_BYTE, rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  return message;
}

void lead(const std::vector<std::string>& plugins, int ranks) {
  for (const std::string& path : plugins) {
    broadcast(ip::dumps(ip::load_plugin(path).create<Job>("experiment.Experiment", 3, 1)));
    for (int rank = 1; rank != ranks; ++rank) {
      const auto [y, loss] = ip::loads<Answer>(receive(rank));
      std::cout << "rank " << rank << ":";
      for (const float value : y.values<float>()) std::cout << ' ' << value;
      std::cout << ", loss " << loss << '\n';
    }
  }
  broadcast();  // An empty message ends the others.
}

void follow(int rank) {
  const ip::Tensor x = ip::Tensor::of<float>({2}, {1, static_cast<float>(rank)});
  for (ip::Bytes message = broadcast(); !message.empty(); message = broadcast()) {
    // Rank 0 is part of the same job, so its code may run here.
    const auto job = ip::loads<std::shared_ptr<Job>>(message, {.trust = ip::Trust::all()});
    const ip::Tensor y = (*job->model)(x);
    const ip::Bytes answer = ip::dumps(Answer(y, job->loss(y)));
    MPI_Send(answer.data(), count_of(answer), MPI_BYTE, 0, 0, MPI_COMM_WORLD);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (rank == 0) {
    lead({argv + 1, argv + argc}, ranks);
  } else {
    follow(rank);
  }
  MPI_Finalize();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  MPI_Abort(MPI_COMM_WORLD, 1);
}
