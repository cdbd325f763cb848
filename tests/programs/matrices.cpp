// Solves systems with Eigen, whose code is all templates in headers.
#include <Eigen/Core>
#include <Eigen/LU>
#include <iostream>

int main()
{
    Eigen::Matrix3d a;
    a << 4, 1, 0, 1, 4, 1, 0, 1, 4;
    Eigen::Vector3d x = Eigen::Vector3d::Ones();
    for (int step = 0; step < 25; step++)
        x = (a.inverse() * x).normalized();     // count: 25
    std::cout.precision(6);
    std::cout << x.sum() << std::endl;          // count: 1
}
